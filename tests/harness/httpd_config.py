# SPDX-License-Identifier: Apache-2.0
"""Writes a private server's httpd.conf."""

from . import build, opensearch, php, scratch

MODULES = ("alias auth_basic authn_core authn_file authz_core authz_host authz_user dir env "
           "headers mime rewrite setenvif").split()

BASE = """\
ServerRoot {dir}
ServerName localhost
Listen 127.0.0.1:{port}
DefaultRuntimeDir {dir}/run
PidFile {dir}/run/httpd.pid
ErrorLog {dir}/log/error.log
TypesConfig /dev/null
AddType text/html .html
AddType text/plain .txt
AddType text/css .css
AddType text/javascript .js
DocumentRoot {docroot}
DirectoryIndex index.php index.html
<Directory />
    AllowOverride None
    Require all denied
</Directory>
<Directory {docroot}>
    Options FollowSymLinks
    AllowOverride All
    Require all granted
</Directory>
"""

PREFORK = """\
StartServers {workers}
MinSpareServers {workers}
MaxSpareServers {more}
MaxRequestWorkers {workers}
"""

# Two children, so that whatever is shared between processes is really shared.
THREADED = """\
StartServers 2
ThreadsPerChild 8
MinSpareThreads 9
MaxSpareThreads 32
MaxRequestWorkers 16
"""

PHP_HANDLER = '<FilesMatch "\\.php$">\n    SetHandler "{}"\n</FilesMatch>\n'


def mod_php_path():
    return build.packaged("{}/libphp{}.{}.so".format(build.apxs("LIBEXECDIR"), *php.version()))


def _modules(server):
    names = [f"mpm_{server.mpm}", *MODULES]
    if server.sapi in ("fpm", "cgi"):
        names += ["proxy", "proxy_fcgi"]
    names = dict.fromkeys([*names, *server.options.modules])
    return "".join(f"LoadModule {name}_module {build.apxs('LIBEXECDIR')}/mod_{name}.so\n"
                   for name in names)


def _php(server):
    if server.sapi == "mod_php":
        return (f"LoadModule php_module {mod_php_path()}\nPHPIniDir {server.dir}/php.ini\n"
                + PHP_HANDLER.format("application/x-httpd-php"))
    if not server.sapi:
        return ""
    backend = "ProxyFCGIBackendType GENERIC\n" if server.sapi == "cgi" else ""
    return backend + PHP_HANDLER.format(f"proxy:unix:{server.php_socket}|fcgi://localhost")


def _access(server):
    if server.options.auth:
        return (f"AuthType Basic\nAuthName xprof\nAuthUserFile {server.dir}/users\n"
                "Require valid-user")
    return server.options.access


def _module(server):
    options = server.options
    if not options.module:
        return ""
    path = scratch.libraries() / "mod_xprof.so" if options.module is True else options.module
    text = f"LoadModule xprof_module {path}\nXProfStateDir {server.state_dir}\n"
    if opensearch.under_test:
        text += "XProfStore {} {}\n".format(*opensearch.under_test.arguments(server.state_dir))
    if options.prefix is None:
        return text
    section, match = "Location", options.prefix
    if options.prefix == "":
        section, match = "LocationMatch", '"^/(api/|prof|top-traces|upload/|import$|metrics$)"'
    return text + f"<{section} {match}>\nSetHandler xprof-api\n{_access(server)}\n</{section}>\n"


def render(server):
    workers = server.options.workers
    user = f"User #{build.WEB_USER.pw_uid}\nGroup #{build.WEB_USER.pw_gid}\n"
    return "".join([
        _modules(server),
        BASE.format(dir=server.dir, port=server.port, docroot=server.docroot),
        user if build.IS_ROOT else "",
        PREFORK.format(workers=workers, more=workers + 1) if server.mpm == "prefork" else THREADED,
        _php(server),
        _module(server),
        server.options.directives, "\n",
    ])
