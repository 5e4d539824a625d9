# FERRY_REQUIRE(PREFIX, PKG-CONFIG-NAMES, DEBIAN-PACKAGES)
AC_DEFUN([FERRY_REQUIRE], [PKG_CHECK_MODULES([$1], [$2], [], [AC_MSG_ERROR([$2 not found: install $3])])])

# Finds the Open MPI to plug into, with the internal headers that a plug-in needs.
AC_DEFUN([FERRY_FIND_OMPI], [
AC_ARG_WITH([ompi], [AS_HELP_STRING([--with-ompi=DIR], [plug into the Open MPI installed in DIR @<:@the one on PATH@:>@])])
AS_CASE([$with_ompi], [""|yes], [ompi_path=$PATH], [ompi_path=$with_ompi/bin])
AC_PATH_PROGS([MPICC], [mpicc.openmpi mpicc], [], [$ompi_path])
AC_PATH_PROG([OMPI_INFO], [ompi_info], [], [$ompi_path])
AS_IF([test -z "$MPICC" || test -z "$OMPI_INFO"],
    [AC_MSG_ERROR([Open MPI not found: install libopenmpi-dev and openmpi-bin, or give --with-ompi=DIR])])

ompi_facts=$("$OMPI_INFO" --path all --parsable)
OMPI_PKGLIBDIR=$(echo "$ompi_facts" | sed -n 's/^path:pkglibdir://p' | head -n 1)
OMPI_VERSION=$("$OMPI_INFO" --version | sed -n 's/^Open MPI v\{0,1\}//p' | head -n 1)
AS_CASE([$OMPI_VERSION], [4.1.*|5.*|6.*], [], [AC_MSG_ERROR([ferry needs Open MPI 4.1 or later, not '$OMPI_VERSION'])])
AC_DEFINE_UNQUOTED([FERRY_OMPI_VERSION], ["$OMPI_VERSION"], [The Open MPI that ferry is built for.])
AC_DEFINE_UNQUOTED([FERRY_PMIX_PREFIX], ["$($PKG_CONFIG --variable=prefix pmix 2>/dev/null)"], [Where PMIx is.])

ompi_includes=$("$MPICC" --showme:incdirs)
AS_CASE([$OMPI_VERSION], [4.*], [],
    [ompi_includes="$ompi_includes $($PKG_CONFIG --cflags-only-I pmix 2>/dev/null | sed 's/-I//g')"])
OMPI_CPPFLAGS=
for dir in $ompi_includes; do
    test "$dir" = /usr/include || OMPI_CPPFLAGS="$OMPI_CPPFLAGS -isystem $dir"
    test ! -d "$dir/openmpi" || OMPI_CPPFLAGS="$OMPI_CPPFLAGS -isystem $dir/openmpi"
done
OMPI_LDFLAGS=
for dir in $("$MPICC" --showme:libdirs); do OMPI_LDFLAGS="$OMPI_LDFLAGS -L$dir"; done

saved_CPPFLAGS=$CPPFLAGS
CPPFLAGS="$CPPFLAGS $OMPI_CPPFLAGS"
AC_CHECK_HEADER([opal_config.h], [],
    [AC_MSG_ERROR([this Open MPI has no internal headers: install libopenmpi-dev, or configure it --with-devel-headers])], [/**/])
CPPFLAGS=$saved_CPPFLAGS

AC_SUBST([OMPI_CPPFLAGS])
# A plug-in reaches OPAL through libmpi, whose name is the same in 4.1 and 5.0, so that it can load in either and decline.
AC_SUBST([OPAL_LIBS], ["$OMPI_LDFLAGS -Wl,--push-state,--no-as-needed,-lmpi,--pop-state"])
AC_SUBST([MPI_LIBS], ["$("$MPICC" --showme:link)"])
])
