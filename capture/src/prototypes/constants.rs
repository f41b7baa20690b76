//! The names of flags and other constants that the C library's functions take.

use fntrace_values::Constant;

/// `values` name the whole argument, a `field` names the bits under its mask, and `flags` name
/// their own bits. A flag that includes another comes before it.
macro_rules! constants {
    ($(values $($value:ident)+;)? $(field $mask:literal $($part:ident)+;)? $(flags $($(#[$only:meta])? $flag:ident)+;)?) => {
        vec![
            $($(constant(stringify!($value), libc::$value as u32, 0),)+)?
            $($(constant(stringify!($part), libc::$part as u32, $mask),)+)?
            $($($(#[$only])? constant(stringify!($flag), libc::$flag as u32, libc::$flag as u32),)+)?
        ]
    };
}

fn constant(name: &str, value: u32, mask: u32) -> Constant {
    Constant {
        name: name.to_owned(),
        value: value.into(),
        mask: mask.into(),
    }
}

pub(super) fn named(name: &str) -> Option<Vec<Constant>> {
    Some(match name {
        "PROT" => {
            constants!(values PROT_NONE; flags PROT_READ PROT_WRITE PROT_EXEC PROT_GROWSDOWN;)
        }
        "MAP" => constants!(field 15 MAP_SHARED MAP_PRIVATE MAP_SHARED_VALIDATE;
            flags MAP_FIXED MAP_ANONYMOUS #[cfg(target_arch = "x86_64")] MAP_32BIT
                MAP_GROWSDOWN MAP_DENYWRITE MAP_LOCKED
                MAP_NORESERVE MAP_POPULATE MAP_NONBLOCK MAP_STACK MAP_HUGETLB MAP_FIXED_NOREPLACE;),
        "MREMAP" => constants!(flags MREMAP_MAYMOVE MREMAP_FIXED;),
        "MS" => constants!(flags MS_ASYNC MS_INVALIDATE MS_SYNC;),
        "MADV" => constants!(values MADV_NORMAL MADV_RANDOM MADV_SEQUENTIAL MADV_WILLNEED
            MADV_DONTNEED MADV_FREE MADV_REMOVE MADV_DONTFORK MADV_DOFORK MADV_MERGEABLE
            MADV_HUGEPAGE MADV_NOHUGEPAGE MADV_DONTDUMP MADV_DODUMP MADV_WIPEONFORK;),
        "OPEN" => constants!(field 3 O_RDONLY O_WRONLY O_RDWR;
            flags O_CREAT O_EXCL O_NOCTTY O_TRUNC O_APPEND O_NONBLOCK O_SYNC O_DSYNC O_ASYNC
                O_DIRECT O_TMPFILE O_DIRECTORY O_NOFOLLOW O_NOATIME O_CLOEXEC O_PATH;),
        "O" => constants!(flags O_NONBLOCK O_DIRECT O_CLOEXEC;),
        "DIRFD" => constants!(values AT_FDCWD;),
        "AT" => {
            constants!(flags AT_SYMLINK_NOFOLLOW AT_SYMLINK_FOLLOW AT_NO_AUTOMOUNT AT_EMPTY_PATH;)
        }
        "UNLINK" => constants!(flags AT_REMOVEDIR;),
        "ACCESS" => constants!(values F_OK; flags R_OK W_OK X_OK;),
        "SEEK" => constants!(values SEEK_SET SEEK_CUR SEEK_END SEEK_DATA SEEK_HOLE;),
        "FCNTL" => constants!(values F_DUPFD F_GETFD F_SETFD F_GETFL F_SETFL F_GETLK F_SETLK
            F_SETLKW F_SETOWN F_GETOWN F_DUPFD_CLOEXEC F_SETPIPE_SZ F_GETPIPE_SZ F_ADD_SEALS;),
        "LOCK" => constants!(flags LOCK_SH LOCK_EX LOCK_NB LOCK_UN;),
        "BUFFERING" => constants!(values _IOFBF _IOLBF _IONBF;),
        "SIGNAL" => constants!(values SIGHUP SIGINT SIGQUIT SIGILL SIGTRAP SIGABRT SIGBUS SIGFPE
            SIGKILL SIGUSR1 SIGSEGV SIGUSR2 SIGPIPE SIGALRM SIGTERM SIGSTKFLT SIGCHLD SIGCONT
            SIGSTOP SIGTSTP SIGTTIN SIGTTOU SIGURG SIGXCPU SIGXFSZ SIGVTALRM SIGPROF SIGWINCH SIGIO
            SIGPWR SIGSYS;),
        "SIGMASK" => constants!(values SIG_BLOCK SIG_UNBLOCK SIG_SETMASK;),
        "WAIT" => constants!(flags WNOHANG WUNTRACED WEXITED WCONTINUED WNOWAIT;),
        "CLOCK" => constants!(values CLOCK_REALTIME CLOCK_MONOTONIC CLOCK_PROCESS_CPUTIME_ID
            CLOCK_THREAD_CPUTIME_ID CLOCK_MONOTONIC_RAW CLOCK_REALTIME_COARSE
            CLOCK_MONOTONIC_COARSE CLOCK_BOOTTIME CLOCK_TAI;),
        "RTLD" => constants!(flags RTLD_LAZY RTLD_NOW RTLD_NOLOAD RTLD_GLOBAL RTLD_NODELETE;),
        "AF" => {
            constants!(values AF_UNSPEC AF_UNIX AF_INET AF_INET6 AF_NETLINK AF_PACKET AF_VSOCK;)
        }
        "SOCK" => constants!(field 15 SOCK_STREAM SOCK_DGRAM SOCK_RAW SOCK_SEQPACKET;
            flags SOCK_NONBLOCK SOCK_CLOEXEC;),
        "MSG" => constants!(flags MSG_OOB MSG_PEEK MSG_DONTROUTE MSG_TRUNC MSG_DONTWAIT MSG_EOR
            MSG_WAITALL MSG_ERRQUEUE MSG_NOSIGNAL MSG_MORE MSG_CMSG_CLOEXEC;),
        "SHUT" => constants!(values SHUT_RD SHUT_WR SHUT_RDWR;),
        "EPOLL" => constants!(values EPOLL_CTL_ADD EPOLL_CTL_DEL EPOLL_CTL_MOD;),
        "EFD" => constants!(flags EFD_SEMAPHORE EFD_NONBLOCK EFD_CLOEXEC;),
        "RLIMIT" => constants!(values RLIMIT_CPU RLIMIT_FSIZE RLIMIT_DATA RLIMIT_STACK RLIMIT_CORE
            RLIMIT_RSS RLIMIT_NPROC RLIMIT_NOFILE RLIMIT_MEMLOCK RLIMIT_AS;),
        "LC" => {
            constants!(values LC_CTYPE LC_NUMERIC LC_TIME LC_COLLATE LC_MONETARY LC_MESSAGES LC_ALL;)
        }
        "SC" => constants!(values _SC_ARG_MAX _SC_CLK_TCK _SC_OPEN_MAX _SC_PAGESIZE
            _SC_NPROCESSORS_CONF _SC_NPROCESSORS_ONLN _SC_PHYS_PAGES _SC_AVPHYS_PAGES;),
        "PR" => constants!(values PR_SET_PDEATHSIG PR_GET_DUMPABLE PR_SET_DUMPABLE PR_SET_NAME
            PR_GET_NAME PR_SET_SECCOMP PR_SET_CHILD_SUBREAPER PR_SET_NO_NEW_PRIVS;),
        "ERRNO" => constants!(values EPERM ENOENT ESRCH EINTR EIO EBADF ECHILD EAGAIN ENOMEM EACCES
            EFAULT EBUSY EEXIST ENOTDIR EISDIR EINVAL EMFILE ENOSPC EPIPE ERANGE EDEADLK ENOSYS
            ETIMEDOUT EOWNERDEAD;),
        _ => return None,
    })
}
