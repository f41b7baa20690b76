// what: Passes a value of each type of the standard library that has a form of its own, and prints each call as `Debug` has it.
// build: rustc --edition 2021 -g {src} -o {out}
use std::borrow::Cow;
use std::cell::{Cell, UnsafeCell};
use std::ffi::{CStr, OsStr, OsString};
use std::hint::black_box;
use std::marker::PhantomData;
use std::num::{NonZero, Wrapping};
use std::path::{Path, PathBuf};
use std::pin::Pin;
use std::ptr::NonNull;
use std::rc::Rc;
use std::sync::Arc;
use std::sync::atomic::*;
use std::time::Duration;

/// Each value is passed by reference, so that only its type is in question.
macro_rules! pass {
    ($($name:ident: $of:ty = $value:expr $(=> $shown:expr)?;)*) => {$({
        #[inline(never)]
        #[allow(clippy::ptr_arg, reason = "the type is what is tested")]
        fn $name(value: &$of) {
            black_box((value, stringify!($name)));
        }
        let value: $of = $value;
        let shown = [format!("{value:?}") $(, $shown.to_string())?];
        println!("values::main::{}({})", stringify!($name), shown.last().unwrap());
        $name(black_box(&value));
    })*};
}

#[derive(Debug)]
struct Pair {
    _small: u8,
    _large: u128,
}

const PAIR: Pair = Pair {
    _small: 1,
    _large: 2,
};

fn main() {
    let mut byte = 7;
    pass! {
        atomic_bool: AtomicBool = true.into();
        atomic_u8: AtomicU8 = 200.into();
        atomic_i8: AtomicI8 = (-2).into();
        atomic_u16: AtomicU16 = 60000.into();
        atomic_i16: AtomicI16 = (-3).into();
        atomic_u32: AtomicU32 = 4.into();
        atomic_i32: AtomicI32 = (-4).into();
        atomic_u64: AtomicU64 = u64::MAX.into();
        atomic_i64: AtomicI64 = (-5).into();
        atomic_usize: AtomicUsize = 6.into();
        atomic_isize: AtomicIsize = (-6).into();
        atomic_pointer: AtomicPtr<u8> = AtomicPtr::new(&raw mut byte);
        shared_atomic: Arc<AtomicU32> = Arc::new(8.into());
        non_zero_u8: NonZero<u8> = NonZero::new(255).unwrap();
        non_zero_i64: NonZero<i64> = NonZero::new(-9).unwrap();
        non_zero_u128: NonZero<u128> = NonZero::<u128>::MAX;
        some_non_zero: Option<NonZero<usize>> = NonZero::new(10);
        no_non_zero: Option<NonZero<usize>> = None;
        non_null: NonNull<u8> = NonNull::from(&byte);
        some_non_null: Option<NonNull<u8>> = Some(NonNull::from(&byte));
        wrapping: Wrapping<i16> = Wrapping(-11);
        cell: Cell<u32> = Cell::new(12);
        unsafe_cell: UnsafeCell<u32> = 13.into() => 13;
        duration: Duration = Duration::new(1, 500) => "Duration { secs: 1, nanos: 500 }";
        phantom: PhantomData<u8> = PhantomData;
        pinned_box: Pin<Box<u32>> = Box::pin(14);
        pinned_reference: Pin<&u32> = Pin::new(&15);
        text: &str = "é\n";
        string: String = "owned".into();
        empty_string: String = String::new();
        path: &Path = Path::new("/a/b");
        path_buffer: PathBuf = "/c/d".into();
        os_text: &OsStr = OsStr::new("os");
        os_string: OsString = "owned os".into();
        c_text: &CStr = c"c";
        borrowed: Cow<str> = "borrowed".into();
        owned: Cow<str> = String::from("cow").into();
        owned_slice: Cow<[u16]> = vec![1, 2].into();
        slice: &[i32] = &[-1, 2];
        vector: Vec<Pair> = vec![PAIR, PAIR];
        empty_vector: Vec<u64> = Vec::new();
        nested_vector: Vec<Vec<u8>> = vec![vec![1], vec![2, 3]];
        some_vector: Option<Vec<u8>> = Some(vec![4]);
        no_vector: Option<Vec<u8>> = None;
        no_string: Option<String> = None;
        result: Result<String, u8> = Err(5);
        boxed: Box<Pair> = Box::new(PAIR);
        boxed_text: Box<str> = "boxed".into();
        boxed_slice: Box<[u16]> = [6, 7].into();
        boxed_path: Box<Path> = Path::new("/e").into();
        rc: Rc<Pair> = Rc::new(PAIR);
        rc_byte: Rc<u8> = Rc::new(16);
        rc_text: Rc<str> = "counted".into();
        rc_slice: Rc<[u128]> = [8, 9].into();
        arc: Arc<String> = Arc::new("shared".into());
        arc_text: Arc<str> = "shared text".into();
        arc_slice: Arc<[u8]> = [10, 11].into();
    }
}
