dnl The extension is Rust, so this only finds cargo. Makefile.frag runs it.
PHP_ARG_ENABLE([steadycall], [whether to enable steadycall],
  [AS_HELP_STRING([--enable-steadycall], [Enable steadycall])], [yes])

if test "$PHP_STEADYCALL" != "no"; then
  AC_PATH_PROG([CARGO], [cargo], [no])
  if test "$CARGO" = "no"; then
    AC_MSG_ERROR([steadycall is built with cargo; install Rust 1.100 or later])
  fi
  PHP_SUBST([CARGO])
  PHP_SUBST([PHP_CONFIG])
  PHP_MODULES="$PHP_MODULES \$(phplibdir)/steadycall.so"
  PHP_ADD_MAKEFILE_FRAGMENT([$abs_srcdir/Makefile.frag], [$abs_srcdir], [.])
fi
