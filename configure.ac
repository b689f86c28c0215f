AC_PREREQ([2.69])
AC_INIT([quantd], [0.4.0])
AC_CONFIG_SRCDIR([server/main.c])
AC_CONFIG_AUX_DIR([build-aux])
dnl With serial-tests, Criterion's own summary reaches the console.
AM_INIT_AUTOMAKE([foreign subdir-objects serial-tests tar-ustar -Wall -Wno-portability])
AM_SILENT_RULES([yes])

AC_PROG_CC
AC_PROG_CXX
AC_PROG_AWK
AM_PROG_AR
AC_PROG_RANLIB
AM_CONDITIONAL([CROSS_COMPILING], [test "$cross_compiling" = yes])

m4_ifndef([PKG_CHECK_MODULES], [m4_fatal([pkg-config is required])])
PKG_CHECK_MODULES([API], [libcjson >= 1.7.13 libpcre2-8 yaml-0.1 zlib])
PKG_CHECK_MODULES([MHD], [libmicrohttpd >= 0.9.75 gnutls])
dnl Only quantd-measure links llama.cpp's library, and must find it wherever it lies.
PKG_CHECK_MODULES([LLAMA], [llama],
  [have_llama=yes LLAMA_LIBS="$LLAMA_LIBS -Wl,-rpath,`$PKG_CONFIG --variable=libdir llama`"], [have_llama=no])
AM_CONDITIONAL([HAVE_LLAMA], [test $have_llama = yes])
PKG_CHECK_MODULES([CHECK], [criterion libcurl], [have_check=yes], [have_check=no])
AM_CONDITIONAL([HAVE_CHECK], [test $have_check = yes])

dnl QUANTD_TRY(FLAGS, PROLOGUE, IF-THEY-WORK): builds a program with FLAGS and no warning.
AC_DEFUN([QUANTD_TRY], [
  AC_MSG_CHECKING([whether $CC takes $1])
  saved_CFLAGS=$CFLAGS
  CFLAGS="$CFLAGS -Werror $1"
  AC_LINK_IFELSE([AC_LANG_SOURCE([$2
int main(void) { return 0; }])], [works=yes], [works=no])
  CFLAGS=$saved_CFLAGS
  AC_MSG_RESULT([$works])
  AS_IF([test $works = yes], [$3])])

for flag in -fPIE -fstack-protector-strong -fstack-clash-protection -fcf-protection; do
  QUANTD_TRY([$flag], [], [HARDENING_CFLAGS="$HARDENING_CFLAGS $flag"])
done
dnl A level that the compiler or the user has set stands; the sanitizers have checks of their own.
AS_CASE([$CFLAGS], [*-fsanitize=*], [], [
  QUANTD_TRY([$CPPFLAGS -D_FORTIFY_SOURCE=2], [@%:@include <string.h>],
    [HARDENING_CFLAGS="$HARDENING_CFLAGS -D_FORTIFY_SOURCE=2"])])
for flag in -pie -Wl,-z,relro,-z,now -Wl,-z,noexecstack; do
  QUANTD_TRY([-fPIE $flag], [], [HARDENING_LDFLAGS="$HARDENING_LDFLAGS $flag"])
done
AC_SUBST([HARDENING_CFLAGS])
AC_SUBST([HARDENING_LDFLAGS])

dnl These make the plain loops vectorise at -O2, and change no result.
for flag in -fno-trapping-math -ftree-vectorize -fvect-cost-model=dynamic; do
  QUANTD_TRY([$flag], [], [VECTOR_CFLAGS="$VECTOR_CFLAGS $flag"])
done
AC_SUBST([VECTOR_CFLAGS])

dnl QUANTD_ISA(NAME, FLAGS, HEADER, VECTOR-TYPE): an instruction set that the compiler may have.
AC_DEFUN([QUANTD_ISA], [
  QUANTD_TRY([$2], [@%:@include <$3>
extern $4 vector;], [AC_DEFINE([HAVE_$1])])
  AC_SUBST([$1_CFLAGS], ["$2"])
  AM_CONDITIONAL([HAVE_$1], [test $works = yes])])
QUANTD_ISA([AVX2], [-mavx2 -mfma -mf16c -mbmi], [immintrin.h], [__m256])
QUANTD_ISA([AVX512], [-mavx512f -mavx512bw -mavx512dq -mavx512vl -mbmi], [immintrin.h], [__m512])
QUANTD_ISA([NEON], [], [arm_neon.h], [float64x2_t])

AC_CHECK_HEADER([xnnpack.h], [AC_CHECK_LIB([XNNPACK], [xnn_create_convert_nc_f32_qs8],
  [AC_DEFINE([HAVE_XNNPACK]) AC_SUBST([XNNPACK_LIBS], [-lXNNPACK])])])

AC_CONFIG_FILES([Makefile])
AC_OUTPUT
