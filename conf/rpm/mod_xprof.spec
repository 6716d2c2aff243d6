# conf/build-rpms builds this, and defines xprof_version.

%{!?_httpd_moddir: %global _httpd_moddir %{_libdir}/httpd/modules}
%{!?php_extdir: %global php_extdir %{_libdir}/php/modules}
%global policy %{_datadir}/selinux/packages/xprof.pp
%global state_dir %{_localstatedir}/lib/xprof
%global password_file %{_sysconfdir}/httpd/xprof.password
%global users_file %{_sysconfdir}/httpd/xprof.htpasswd

Name:           mod_xprof
Version:        %{xprof_version}
Release:        1%{?dist}
Summary:        Production profiler for Apache httpd and PHP
License:        Apache-2.0
Source0:        %{name}-%{version}.tar.gz

BuildRequires:  gcc make checkpolicy policycoreutils httpd-devel php-devel >= 8.1
BuildRequires:  pkgconfig(jansson) >= 2.13 pkgconfig(sqlite3) >= 3.31 pkgconfig(libxxhash) >= 0.8
BuildRequires:  pkgconfig(libcurl) pkgconfig(libdw) pkgconfig(libpcre2-8) pkgconfig(libzstd) pkgconfig(zlib)
%{?_httpd_mmn:Requires: httpd-mmn = %{_httpd_mmn}}
Requires(pre):  httpd-filesystem
Requires(post): coreutils httpd-tools policycoreutils
Requires(postun): policycoreutils
Recommends:     php-xprof = %{version}-%{release}

%description
mod_xprof keeps a searchable trace of each request, shows the live latency of
any function, samples the whole server on demand, and aggregates XHProf call
graphs. It answers at /xprof, behind a password that is generated at
installation.

%package -n php-xprof
Summary:        Production profiler for Apache httpd and PHP - PHP probe
%{?php_zend_api:Requires: php(zend-abi) = %{php_zend_api}}
Recommends:     %{name} = %{version}-%{release}

%description -n php-xprof
The extension that adds PHP's functions, database queries, remote calls and
errors to mod_xprof's traces.

%prep
%setup -q

%build
%configure --with-module-dir=%{_httpd_moddir} --with-extension-dir=%{php_extdir}
%make_build
checkmodule -M -m -o xprof.mod conf/rpm/xprof.te
semodule_package -o xprof.pp -m xprof.mod -f conf/rpm/xprof.fc

%install
%make_install
etc=%{buildroot}%{_sysconfdir}
mkdir -p $etc/httpd/conf.d $etc/httpd/conf.modules.d %{buildroot}%{state_dir}
echo 'LoadModule xprof_module modules/mod_xprof.so' >$etc/httpd/conf.modules.d/10-xprof.conf
sed 's|/etc/apache2/|%{_sysconfdir}/httpd/|; s|www-data|apache|g' conf/xprof.conf >$etc/httpd/conf.d/xprof.conf
install -Dm644 conf/xprof.ini $etc/php.d/40-xprof.ini
install -Dm644 xprof.pp %{buildroot}%{policy}

%post
# Without a policy store SELinux is not in use, and the rules are not needed.
semodule -X 200 -i %{policy} && restorecon -R %{state_dir} || :
# The users' file appears last and whole. An upgrade keeps the users that there are.
if [ ! -e %{users_file} ]; then
	umask 077
	rm -f %{password_file} %{users_file}.new
	head -c 18 /dev/urandom | base64 | tr '+/' 'xy' >%{password_file} &&
		htpasswd -ciB %{users_file}.new xprof <%{password_file} 2>/dev/null &&
		chgrp apache %{users_file}.new &&
		chmod 640 %{users_file}.new &&
		mv %{users_file}.new %{users_file}
fi

%postun
# Traces hold request data, which should not outlive the package.
if [ "$1" = 0 ]; then
	rm -rf %{state_dir} %{password_file} %{users_file}
	semodule -X 200 -r xprof || :
fi

%files
%license LICENSE
%doc README.md docs
%{_httpd_moddir}/mod_xprof.so
%{policy}
%config(noreplace) %{_sysconfdir}/httpd/conf.modules.d/10-xprof.conf
%config(noreplace) %{_sysconfdir}/httpd/conf.d/xprof.conf
%dir %attr(0710, apache, apache) %{state_dir}

%files -n php-xprof
%license LICENSE
%{php_extdir}/xprof.so
%config(noreplace) %{_sysconfdir}/php.d/40-xprof.ini
