AC_PREREQ([2.69])
AC_INIT([ferry], [0.1.0])
AC_CONFIG_AUX_DIR([config])
AC_CONFIG_MACRO_DIR([m4])
AC_CONFIG_SRCDIR([btl/local.mk])
AM_INIT_AUTOMAKE([1.14 foreign subdir-objects no-define tar-ustar -Wall -Wno-portability])
AM_SILENT_RULES([yes])
# The first header takes Autoconf's PACKAGE_* macros, which opal_config.h defines too, and is never included.
AC_CONFIG_HEADERS([config/autoconf.h ferry_config.h:m4/ferry_config.h.in])

: "${CFLAGS=-O2 -g}"
AC_PROG_CC
AM_PROG_AR
LT_INIT([disable-static])
PKG_PROG_PKG_CONFIG
AC_DEFINE_UNQUOTED([FERRY_VERSION], ["$PACKAGE_VERSION"], [The release.])

FERRY_FIND_OMPI
FERRY_REQUIRE([VERBS], [libibverbs librdmacm], [libibverbs-dev and librdmacm-dev])
FERRY_REQUIRE([HWLOC], [hwloc], [libhwloc-dev])
FERRY_REQUIRE([EVENT], [libevent_core], [libevent-dev])
PKG_CHECK_MODULES([CMOCKA], [cmocka], [have_cmocka=yes], [have_cmocka=no])
AM_CONDITIONAL([HAVE_CMOCKA], [test $have_cmocka = yes])

AC_ARG_WITH([dat], [AS_HELP_STRING([--with-dat], [carry traffic over uDAPL too @<:@if its headers are there@:>@])])
have_dat=no
AS_IF([test "$with_dat" != no], [AC_CHECK_HEADER([dat2/udat.h], [have_dat=yes])])
AS_IF([test "$with_dat" = yes && test $have_dat = no], [AC_MSG_ERROR([uDAPL's headers are missing: install libdapl-dev])])
AS_IF([test $have_dat = yes], [AC_DEFINE([FERRY_HAVE_DAT], [1], [Whether the uDAPL device is built.])],
    [AC_DEFINE([FERRY_HAVE_DAT], [0])])
AM_CONDITIONAL([HAVE_DAT], [test $have_dat = yes])

AC_ARG_ENABLE([werror], [AS_HELP_STRING([--enable-werror], [make warnings in the source errors])])
AS_IF([test "$enable_werror" = yes], [AC_SUBST([WERROR], [-Werror])])
AC_ARG_ENABLE([sanitizer], [AS_HELP_STRING([--enable-sanitizer=address|thread], [for the unit and model tests])])
AS_CASE([$enable_sanitizer],
    [address], [SANITIZER="-fsanitize=address,undefined -fno-sanitize-recover=all -DFERRY_DEBUG"],
    [thread], [SANITIZER="-fsanitize=thread -Wno-tsan -DFERRY_DEBUG"],
    [""|no], [SANITIZER=],
    [AC_MSG_ERROR([--enable-sanitizer takes address or thread, not $enable_sanitizer])])
AC_SUBST([SANITIZER])

AS_IF([test "$prefix" = NONE], [plugindir=$OMPI_PKGLIBDIR], [plugindir='${libdir}/openmpi'])
AC_ARG_WITH([plugindir], [AS_HELP_STRING([--with-plugindir=DIR], [install the plug-ins in DIR])], [plugindir=$withval])
AC_SUBST([plugindir])

AC_CONFIG_FILES([Makefile])
AC_OUTPUT

eval "shown_plugindir=\"$plugindir\""
eval "shown_plugindir=\"$shown_plugindir\""
eval "shown_plugindir=\"$shown_plugindir\""
cat >&AS_MESSAGE_FD <<END

ferry $PACKAGE_VERSION
  Open MPI     $OMPI_VERSION ($OMPI_INFO)
  plug-ins     $shown_plugindir
  tools        $prefix/bin
  uDAPL        $have_dat
  unit tests   $have_cmocka (cmocka)
END
