/* The release programs abort on a panic, so they need no unwind tables. The C runtime's start files refer to their
   own, which stay. */
SECTIONS { /DISCARD/ : { EXCLUDE_FILE(*crt*.o) *(.eh_frame) } } INSERT AFTER .text;
/* With RUST_BACKTRACE set, every error captures a backtrace, and the unwinder would abort. Replace it with a function
   that has no effect, so that backtraces are empty. */
_Unwind_Backtrace = getpid;
