AC_PREREQ([2.69])
AC_INIT([mod_xprof], [0.1.0])
AC_CONFIG_SRCDIR([mod_xprof/module.c])
AC_CONFIG_AUX_DIR([.aux])
AM_INIT_AUTOMAKE([foreign subdir-objects no-define tar-ustar -Wall -Wno-portability])
AM_SILENT_RULES([yes])

AC_PROG_CC
AM_PROG_AS
AM_PROG_AR
AC_PROG_RANLIB
PKG_PROG_PKG_CONFIG

dnl httpd and APR. Their headers are system headers, so that our warnings stay ours.
AC_ARG_WITH([apxs],
    [AS_HELP_STRING([--with-apxs=PATH], [the apxs of the httpd to build for])],
    [APXS=$withval])
AS_IF([test -z "$APXS" || test "$APXS" = yes],
    [APXS=; AC_PATH_PROGS([APXS], [apxs apxs2], [], [$PATH:/usr/sbin:/usr/local/apache2/bin])])
AS_IF([! "$APXS" -q INCLUDEDIR >/dev/null 2>&1],
    [AC_MSG_ERROR([no working apxs: install apache2-dev, or give --with-apxs=PATH])])
APR_CONFIG=`"$APXS" -q APR_CONFIG`
APU_CONFIG=`"$APXS" -q APU_CONFIG`
APR_CPPFLAGS=`{ "$APR_CONFIG" --cppflags --includes; "$APU_CONFIG" --includes; } |
    tr '\n' ' ' | sed 's|-I/usr/include | |g; s| -I| -isystem |g'`
AC_SUBST([APR_CPPFLAGS])
AC_SUBST([APR_LIBS], ["`"$APU_CONFIG" --link-ld` `"$APR_CONFIG" --link-ld`"])
AC_SUBST([HTTPD_CPPFLAGS], ["-isystem `"$APXS" -q INCLUDEDIR`"])
AC_ARG_WITH([module-dir],
    [AS_HELP_STRING([--with-module-dir=DIR], [where mod_xprof.so goes (default: ask apxs)])],
    [moduledir=$withval], [moduledir=`"$APXS" -q LIBEXECDIR`])
AC_SUBST([moduledir])

dnl PHP
AC_ARG_WITH([php], [AS_HELP_STRING([--without-php], [build the module alone])])
AC_ARG_WITH([php-config],
    [AS_HELP_STRING([--with-php-config=PATH], [the php-config of the PHP to build for])],
    [PHP_CONFIG=$withval])
AC_ARG_WITH([extension-dir],
    [AS_HELP_STRING([--with-extension-dir=DIR], [where xprof.so goes (default: ask php-config)])],
    [extensiondir=$withval])
AS_IF([test "$with_php" != no], [
    AS_IF([test -z "$PHP_CONFIG" || test "$PHP_CONFIG" = yes],
        [PHP_CONFIG=; AC_PATH_PROG([PHP_CONFIG], [php-config])])
    php_version=`"$PHP_CONFIG" --vernum 2>/dev/null`
    AS_IF([test -z "$php_version"], [AC_MSG_ERROR(
        [no working php-config: install php-dev, or give --with-php-config=PATH or --without-php])])
    AS_IF([test "$php_version" -lt 80100], [AC_MSG_ERROR([the probe needs PHP 8.1 or later])])
    PHP_CPPFLAGS=`"$PHP_CONFIG" --includes | sed 's|^-I|-isystem |; s| -I| -isystem |g'`
    : ${extensiondir:=`"$PHP_CONFIG" --extension-dir`}
])
AC_SUBST([PHP_CPPFLAGS])
AC_SUBST([extensiondir])
AM_CONDITIONAL([WITH_PHP], [test "$with_php" != no])

dnl Libraries. glibc has the first two as libraries of their own until 2.34.
AC_SEARCH_LIBS([dladdr], [dl])
AC_SEARCH_LIBS([timer_create], [rt])
PKG_CHECK_MODULES([PCRE2], [libpcre2-8])
PKG_CHECK_MODULES([LIBRARIES],
    [jansson >= 2.13 sqlite3 >= 3.31 libzstd >= 1.4 zlib libxxhash >= 0.8 libdw libelf libcurl])
PKG_CHECK_MODULES([CMOCKA], [cmocka], [], [AC_MSG_NOTICE([the unit tests will need cmocka])])

dnl The dashboard. A tarball brings it built; a checkout needs npm.
AC_ARG_ENABLE([dashboard],
    [AS_HELP_STRING([--disable-dashboard], [build the routes without the dashboard])])
AC_PATH_PROG([NPM], [npm])
AC_PATH_PROG([NODE], [node])
AS_IF([test "$enable_dashboard" != no && test ! -f "$srcdir/mod_xprof/dashboard/assets.c" &&
       { test -z "$NPM" || test -z "$NODE"; }],
    [AC_MSG_ERROR([the dashboard needs node and npm: install them, or give --disable-dashboard])])
AM_CONDITIONAL([HAVE_NPM], [test -n "$NPM" && test -n "$NODE"])
AM_CONDITIONAL([WITH_DASHBOARD], [test "$enable_dashboard" != no])

AC_ARG_ENABLE([sanitizers],
    [AS_HELP_STRING([--enable-sanitizers@<:@=LIST@:>@], [for tests (default: address,undefined)])],
    [], [enable_sanitizers=no])
AS_IF([test "$enable_sanitizers" = yes], [enable_sanitizers=address,undefined])
AS_IF([test "$enable_sanitizers" != no],
    [SANITIZER_FLAGS="-fsanitize=$enable_sanitizers -fno-omit-frame-pointer"])
AC_SUBST([SANITIZER_FLAGS])

dnl The objects hold machine code too, so that only the module and the probe wait for LTO.
AC_ARG_ENABLE([lto], [AS_HELP_STRING([--disable-lto], [link faster, for somewhat slower code])])
AS_IF([test "$enable_lto" != no && test "$enable_sanitizers" = no], [
    AC_MSG_CHECKING([whether $CC optimises at link time])
    plain_CFLAGS=$CFLAGS
    CFLAGS="$CFLAGS -Werror -flto=auto -ffat-lto-objects"
    AC_LINK_IFELSE([AC_LANG_PROGRAM([], [])],
        [enable_lto=yes LTO_CFLAGS="-flto=auto -ffat-lto-objects" NO_LTO_LDFLAGS=-fno-lto],
        [enable_lto=no])
    CFLAGS=$plain_CFLAGS
    AC_MSG_RESULT([$enable_lto])
])
AC_SUBST([LTO_CFLAGS])
AC_SUBST([NO_LTO_LDFLAGS])

dnl A newer compiler's new warning must not stop a user's build.
AC_ARG_ENABLE([werror], [AS_HELP_STRING([--enable-werror], [treat warnings as errors])])
WARNING_FLAGS="-Wall -Wextra -Wshadow -Wstrict-prototypes -Wmissing-prototypes -Wformat=2"
AS_IF([test "$enable_werror" = yes], [WARNING_FLAGS="$WARNING_FLAGS -Werror"])
AC_SUBST([WARNING_FLAGS])

AC_CONFIG_FILES([Makefile])
AC_OUTPUT
