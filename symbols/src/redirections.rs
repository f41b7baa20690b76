//! The C library's headers turn calls of some functions into calls of others.

/// These become `NAME64` with `_FILE_OFFSET_BITS=64`. Other names that end so, such as `crc64`,
/// are functions in their own right.
const LARGE_FILE_FUNCTIONS: &str = "aio_cancel aio_error aio_fsync aio_read aio_return aio_suspend \
    aio_write alphasort creat fallocate fcntl fgetpos fopen freopen fseeko fsetpos fstat fstatat \
    fstatfs fstatvfs ftello ftruncate ftw getdirentries getrlimit glob globfree lio_listio lockf \
    lseek lstat mkostemp mkostemps mkstemp mkstemps mmap nftw open openat posix_fadvise \
    posix_fallocate pread preadv prlimit pwrite pwritev readdir scandir scandirat sendfile \
    setrlimit stat statfs statvfs tmpfile truncate versionsort";

/// The name in the source of a call that reaches this symbol: `strtol` for `__isoc23_strtol`,
/// `printf` for `__printf_chk`, `open` for `open64`. That name may be redirected in its turn.
pub fn redirected_from(symbol: &str) -> Option<&str> {
    if let Some(name) = symbol.strip_suffix("64")
        && LARGE_FILE_FUNCTIONS.split(' ').any(|listed| listed == name)
    {
        return Some(name);
    }
    Some(match symbol {
        "readdir64_r" => "readdir_r",
        "preadv64v2" => "preadv2",
        "pwritev64v2" => "pwritev2",
        "fts64_open" => "fts_open",
        "fts64_read" => "fts_read",
        "fts64_children" => "fts_children",
        "fts64_set" => "fts_set",
        "fts64_close" => "fts_close",
        "ntp_gettimex" => "ntp_gettime",
        "_setjmp" => "setjmp",
        "_IO_getc" => "getc",
        "_IO_putc" => "putc",
        _ => return redirected_from_reserved(symbol.strip_prefix("__")?),
    })
}

fn redirected_from_reserved(name: &str) -> Option<&str> {
    Some(match name {
        "open_2" | "open64_2" | "openat_2" | "openat64_2" | "mq_open_2" => &name[..name.len() - 2],
        "sigsetjmp" | "res_init" => name,
        "getdelim" => "getline",
        "sysv_signal" => "signal",
        "posix_getopt" => "getopt",
        // Before glibc 2.33.
        "xstat" | "xstat64" | "xmknod" | "xmknodat" => &name[1..],
        "fxstat" => "fstat",
        "fxstat64" => "fstat64",
        "lxstat" => "lstat",
        "lxstat64" => "lstat64",
        "fxstatat" => "fstatat",
        "fxstatat64" => "fstatat64",
        _ => {
            let editions = ["isoc99_", "isoc23_", "xpg_"];
            let plain = editions.iter().find_map(|prefix| name.strip_prefix(prefix));
            plain.or_else(|| name.strip_suffix("_chk"))?
        }
    })
}
