//! Stripped programs get their names from debug files and servers, when recorded or when viewed.

use std::io::{BufRead, BufReader, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::{Arc, Mutex};
use std::thread;

use fntrace_tests::{Counts, Run, Sample, Scratch, require};

const CALLS: u64 = 177;

/// Leaves a stripped `fib`, its debug file in `syms`, and that of another build in `other`.
fn stripped() -> Scratch {
    let build = "build:gcc -O1 -g {src} -o {out} && mkdir syms other \
        && objcopy --only-keep-debug fib syms/fib.debug && strip fib \
        && gcc -O0 -g {src} -o other/fib.debug";
    Sample::named("fib.c").with(build).build()
}

fn build_id(scratch: &Scratch) -> String {
    let id = scratch.shell("readelf -n fib | sed -n 's/.*Build ID: //p'");
    id.stdout().trim().to_owned()
}

#[track_caller]
fn expect_pattern_to_match(scratch: &Scratch, options: &str) {
    let record = scratch
        .fntrace("record --no-libcall -P ^fib$")
        .words(options);
    assert_eq!(record.arg("./fib").finish().expect_status(0).stderr, "");
    // The names must be in the trace itself.
    scratch.shell("rm -r fib syms; rm -f fib.debug").stdout();
    assert_eq!(scratch.counts("").0, [("fib".to_owned(), CALLS)].into());
}

#[test]
fn patterns_match_the_symbols_behind_a_debug_link() {
    let scratch = stripped();
    let link = "mv syms/fib.debug . && objcopy --add-gnu-debuglink=fib.debug fib";
    scratch.shell(link).stdout();
    expect_pattern_to_match(&scratch, "");
}

#[test]
fn patterns_match_the_symbols_in_a_given_folder() {
    expect_pattern_to_match(&stripped(), "--with-syms syms");
}

#[test]
fn patterns_match_the_symbols_in_gnu_debugdata() {
    require!(Program("xz"));
    let scratch = stripped();
    let embed = "objcopy -S --keep-symbol=fib syms/fib.debug mini && xz mini \
        && objcopy --add-section .gnu_debugdata=mini.xz fib";
    scratch.shell(embed).stdout();
    expect_pattern_to_match(&scratch, "");
}

#[test]
fn patterns_match_the_symbols_of_a_debug_package() {
    require!(Command("dpkg -L libc6-dbg | grep -q build-id"));
    let scratch = stripped();
    scratch
        .fntrace("record -P ^_int_malloc$@libc ./fib")
        .stdout();
    assert!(scratch.counts("").of("_int_malloc") > 0);
}

#[test]
fn every_view_names_a_stripped_trace_afterwards() {
    let scratch = stripped();
    scratch.fntrace("record ./fib").stdout();
    scratch.shell("rm fib").stdout();
    let quiet = scratch.fntrace("report").finish().expect_status(0);
    assert!(
        quiet.stdout.contains("fib+0x") && quiet.stderr.is_empty(),
        "{quiet}"
    );

    assert_eq!(scratch.counts("--with-syms syms").of("fib"), CALLS);
    assert_eq!(scratch.replay("--with-syms syms").counts().of("fib"), CALLS);
    for view in ["replay", "report", "graph", "dump --chrome"] {
        let shown = scratch
            .fntrace(view)
            .words("--with-syms syms/fib.debug")
            .stdout();
        assert!(
            shown.contains("main") && !shown.contains("fib+0x"),
            "{shown}"
        );
    }
}

#[test]
fn a_file_with_the_wrong_build_id_is_refused_by_name() {
    let scratch = stripped();
    let refusal = [
        "other/fib.debug is not used",
        "build id",
        &build_id(&scratch),
    ];
    for command in [
        "record --with-syms other ./fib",
        "report -f call --with-syms other",
    ] {
        let output = scratch
            .fntrace(command)
            .finish()
            .expect_status(0)
            .expect_message(&refusal);
        assert_eq!(output.stderr.matches("is not used").count(), 1, "{output}");
    }
    assert_eq!(scratch.counts("--with-syms other").of("fib"), 0);
    assert_eq!(
        scratch
            .counts("--with-syms other --with-syms syms")
            .of("fib"),
        CALLS
    );
}

#[test]
fn a_missing_folder_and_a_missing_build_id_are_explained() {
    let scratch = Sample::named("fib.c")
        .built_by("gcc -s -Wl,--build-id=none")
        .build();
    scratch.fntrace("record ./fib").stdout();
    let report = |folder| scratch.fntrace("report --with-syms").arg(folder).finish();
    report("nowhere").expect_refusal(&["nowhere", "no such file"]);
    report(".")
        .expect_status(0)
        .expect_message(&["no build id", "--build-id"]);
}

/// The server listens on every interface, so it gets a network of its own.
const WITH_DEBUGINFOD: &str = r#"
    set -eu
    ip link set lo up
    debuginfod -F -p 8002 -d :memory: syms >server.log 2>&1 &
    server=$!
    trap 'kill $server 2>/dev/null || true' EXIT
    export no_proxy='*' DEBUGINFOD_CACHE_PATH=$PWD/cache
    until curl -sf -o /dev/null "http://127.0.0.1:8002/buildid/$ID/debuginfo"; do sleep 0.1; done

    ./fntrace record -d stripped.data ./fib
    ./fntrace report -f call -d stripped.data >unasked
    test ! -e cache
    export DEBUGINFOD_URLS=http://127.0.0.1:8002/
    ./fntrace record -P '^fib$' ./fib
    DEBUGINFOD_URLS= ./fntrace report -f call >recorded
    rm -r fib cache
    ./fntrace replay --srcline -d stripped.data | grep -q 'fib.c:7'
    ./fntrace report -f call -d stripped.data >fetched
    kill $server
    wait $server || true
    ./fntrace report -f call -d stripped.data >cached
"#;

fn check_debuginfod(user: fn(Run) -> Run) {
    require!(
        Program("debuginfod"),
        Program("curl"),
        Command("unshare -rn ip link set lo up")
    );
    let scratch = stripped();
    scratch
        .shell("cp $FNTRACE fntrace && chmod -R a+rwX .")
        .stdout();
    let script = scratch
        .command("unshare")
        .words("-rn bash -c")
        .arg(WITH_DEBUGINFOD);
    let output = user(script.env("ID", build_id(&scratch)))
        .finish()
        .expect_status(0);
    assert!(!output.stderr.contains("is not used"), "{output}");
    let calls = |name| Counts::parse(&String::from_utf8(scratch.read(name)).unwrap()).of("fib");
    assert_eq!(
        ["unasked", "recorded", "fetched", "cached"].map(calls),
        [0, CALLS, CALLS, CALLS]
    );
}

#[test]
fn a_real_debuginfod() {
    check_debuginfod(|run| run);
}

#[test]
fn a_real_debuginfod_without_privileges() {
    check_debuginfod(Run::unprivileged);
}

/// A server that gives one answer to everything. Returns its URL, and the requests so far.
fn serve(answer: impl Fn(&mut TcpStream) + Send + 'static) -> (String, Arc<Mutex<Vec<String>>>) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    let requests = Arc::new(Mutex::new(Vec::new()));
    let seen = Arc::clone(&requests);
    thread::spawn(move || {
        for mut client in listener.incoming().flatten() {
            let lines = BufReader::new(&client).lines().map_while(Result::ok);
            let head: Vec<_> = lines.take_while(|line| !line.is_empty()).collect();
            seen.lock().unwrap().extend(head.into_iter().next());
            answer(&mut client);
        }
    });
    (url, requests)
}

fn serve_file(status: &str, body: &[u8], announced: usize) -> (String, Arc<Mutex<Vec<String>>>) {
    let head = format!("HTTP/1.1 {status}\r\nContent-Length: {announced}\r\n\r\n");
    let answer = [head.as_bytes(), body].concat();
    serve(move |client| drop(client.write_all(&answer)))
}

fn report_with(scratch: &Scratch, urls: &str) -> Run {
    (scratch.fntrace("report -f call"))
        .env("DEBUGINFOD_URLS", urls)
        .env("DEBUGINFOD_CACHE_PATH", scratch.path("cache"))
        .env("no_proxy", "*")
}

#[test]
fn a_bad_server_costs_a_message_and_leaves_nothing_in_the_cache() {
    require!(Program("curl"));
    let scratch = stripped();
    scratch.fntrace("record ./fib").stdout();
    let (right, wrong) = (
        scratch.read("syms/fib.debug"),
        scratch.read("other/fib.debug"),
    );
    let endless = serve(|client| {
        _ = client.write_all(b"HTTP/1.1 200 OK\r\n\r\n");
        while client.write_all(&[0; 4096]).is_ok() {}
    });
    let silent = serve(|client| drop(std::io::copy(client, &mut std::io::sink())));
    let servers = [
        (serve_file("200 OK", &wrong, wrong.len()), "its build id is"),
        (serve_file("200 OK", b"<html>", 6), "not an ELF file"),
        (serve_file("200 OK", &right[..2000], right.len()), "(18)"),
        (serve_file("503 Busy", b"", 0), "503"),
        (endless, "larger than 100000 bytes"),
        (silent, "DEBUGINFOD_TIMEOUT"),
    ];
    for ((url, _), fault) in &servers {
        let with_password = url.replace("://", "://user:secret@");
        let report = report_with(&scratch, &with_password).env("DEBUGINFOD_MAXSIZE", "100000");
        let output = report.env("DEBUGINFOD_TIMEOUT", "2").finish();
        let output = output.expect_status(0).expect_message(&[url, fault]);
        assert!(
            output.stdout.contains("fib+0x") && !output.stderr.contains("secret"),
            "{output}"
        );
        assert_eq!(scratch.shell("find cache -type f").stdout(), "");
    }

    let good = serve_file("200 OK", &right, right.len()).0;
    let report = report_with(&scratch, &format!("{} {good}", servers[0].0.0));
    assert_eq!(Counts::parse(&report.stdout()).of("fib"), CALLS);
}

#[test]
fn a_server_is_asked_once_for_what_it_lacks() {
    require!(Program("curl"));
    let scratch = stripped();
    scratch.fntrace("record ./fib").stdout();
    let (url, requests) = serve_file("404 Not Found", b"", 0);
    for _ in 0..2 {
        assert_eq!(
            report_with(&scratch, &url).finish().expect_status(0).stderr,
            ""
        );
    }
    let request = format!("GET /buildid/{}/debuginfo HTTP/1.1", build_id(&scratch));
    assert_eq!(*requests.lock().unwrap(), [request]);
}

#[test]
fn a_program_with_symbols_is_recorded_without_asking_any_server() {
    require!(Program("curl"));
    let scratch = Sample::named("fib.c")
        .with("build:gcc -O1 {src} -o {out}")
        .build();
    let (url, requests) = serve_file("404 Not Found", b"", 0);
    let record = scratch
        .fntrace("record ./fib")
        .env("DEBUGINFOD_URLS", url)
        .env("no_proxy", "*");
    record
        .env("DEBUGINFOD_CACHE_PATH", scratch.path("cache"))
        .stdout();
    assert_eq!(*requests.lock().unwrap(), [""; 0]);
}
