//! Debug files come from servers as debuginfod-client-config(7) says.

use std::io::{BufRead, BufReader, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::{Arc, Mutex};
use std::thread;

use fntrace_tests::{Counts, Run, Sample, Scratch, require, wait_until};

use super::{CALLS, build_id, stripped};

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
    scratch.run_script("cp $FNTRACE fntrace && chmod -R a+rwX .");
    let script = scratch
        .command("unshare")
        .words("-rn bash -c")
        .arg(WITH_DEBUGINFOD);
    let output = user(script.env("ID", build_id(&scratch)))
        .finish()
        .expect_status(0);
    assert!(!output.stderr.contains("is not used"), "{output}");
    let calls = |name| Counts::parse(&scratch.read_text(name)).of("fib");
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

/// A server that gives one answer to everything. Returns its URL, and the head of each request so far.
fn serve(
    mut answer: impl FnMut(&mut TcpStream) + Send + 'static,
) -> (String, Arc<Mutex<Vec<String>>>) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    let requests = Arc::new(Mutex::new(Vec::new()));
    let seen = Arc::clone(&requests);
    thread::spawn(move || {
        for mut client in listener.incoming().flatten() {
            let lines = BufReader::new(&client).lines().map_while(Result::ok);
            let head: Vec<_> = lines.take_while(|line| !line.is_empty()).collect();
            seen.lock().unwrap().push(head.join("\n") + "\n");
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
    scratch.record("./fib");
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
    scratch.record("./fib");
    let (url, requests) = serve_file("404 Not Found", b"", 0);
    for _ in 0..2 {
        // The server adds nothing to the hint that a stripped program gets anyway.
        let said = report_with(&scratch, &url).finish().expect_status(0).stderr;
        assert_eq!(said, scratch.run("report -f call").stderr);
    }
    let request = format!("GET /buildid/{}/debuginfo HTTP/1.1", build_id(&scratch));
    let requests = requests.lock().unwrap();
    assert!(
        matches!(&requests[..], [head] if head.starts_with(&request)),
        "{requests:?}"
    );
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

fn recorded() -> Scratch {
    let scratch = stripped();
    scratch.record("./fib");
    scratch
}

fn serve_debug_file(scratch: &Scratch) -> (String, Arc<Mutex<Vec<String>>>) {
    let file = scratch.read("syms/fib.debug");
    serve_file("200 OK", &file, file.len())
}

#[track_caller]
fn expect_names(report: Run) {
    let output = report.finish().expect_status(0);
    assert_eq!(Counts::parse(&output.stdout).of("fib"), CALLS, "{output}");
}

#[test]
fn each_status_has_its_message_and_only_passing_faults_are_retried() {
    require!(Program("curl"));
    let scratch = recorded();
    for (status, phrase, requests) in [
        ("401 No", "DEBUGINFOD_HEADERS_FILE", 1),
        ("403 No", "denies access", 1),
        ("406 No", "DEBUGINFOD_MAXSIZE", 1),
        ("413 No", "DEBUGINFOD_MAXSIZE", 1),
        ("429 No", "busy", 3),
        ("500 No", "try again later", 3),
    ] {
        let (url, seen) = serve_file(status, b"", 0);
        let output = report_with(&scratch, &url).finish().expect_status(0);
        output.expect_message(&[&format!("HTTP {}", &status[..3]), phrase]);
        assert_eq!(seen.lock().unwrap().len(), requests, "{status}");
    }
    let (url, seen) = serve_file("503 Busy", b"", 0);
    let report = report_with(&scratch, &url).env("DEBUGINFOD_RETRY_LIMIT", "0");
    report.finish().expect_message(&["HTTP 503"]);
    assert_eq!(seen.lock().unwrap().len(), 1);

    let (url, _) = serve_file("302 Found\r\nLocation: /again", b"", 0);
    (report_with(&scratch, &url).finish()).expect_message(&["redirects without end"]);
    let (url, _) = serve(|client| drop(std::io::copy(client, &mut std::io::sink())));
    let report = report_with(&scratch, &url).env("DEBUGINFOD_MAXTIME", "1");
    report.finish().expect_message(&["DEBUGINFOD_MAXTIME"]);
}

#[test]
fn secrets_go_to_their_own_server_and_nowhere_else() {
    require!(Program("curl"));
    let scratch = recorded();
    let (storage, at_storage) = serve_debug_file(&scratch);
    let (mut is_first, folder) = (true, scratch.path(""));
    let (url, at_server) = serve(move |client| {
        let target = if is_first { "" } else { &storage };
        is_first = false;
        // curl is waiting for this answer, so it is among these.
        let listing = "cat /proc/[0-9]*/cmdline >>command_lines";
        let mut shell = std::process::Command::new("sh");
        _ = shell.args(["-c", listing]).current_dir(&folder).output();
        _ = write!(
            client,
            "HTTP/1.1 302 Found\r\nLocation: {target}/file\r\n\r\n"
        );
    });
    let headers = "\u{feff}Private-Token: \"hush\\1\r\n \r\n\r\nX-Other: hush2\r\nhush3\r\n";
    scratch.write("headers", headers);
    let report = report_with(&scratch, &url.replace("://", "://me:hush4@"));
    let output = report.env("DEBUGINFOD_HEADERS_FILE", "headers").finish();
    let output = output.expect_message(&["line 5 of headers"]);
    assert_eq!(Counts::parse(&output.stdout).of("fib"), CALLS, "{output}");

    let at_server = at_server.lock().unwrap();
    assert_eq!(at_server.len(), 2);
    for header in [
        "Private-Token: \"hush\\1\n",
        "X-Other: hush2\n",
        "Authorization: ",
    ] {
        assert!(
            at_server.iter().all(|head| head.contains(header)),
            "{at_server:?}"
        );
    }
    let command_lines = String::from_utf8_lossy(&scratch.read("command_lines")).into_owned();
    assert!(command_lines.contains("--globoff"));
    let at_storage = at_storage.lock().unwrap().concat();
    assert!(!at_storage.contains("Authorization"), "{at_storage}");
    for seen in [at_storage, output.stderr, command_lines] {
        let secrets = ["hush\\", "hush2", "hush3", "hush4"];
        assert_eq!(secrets.iter().find(|secret| seen.contains(**secret)), None);
    }
}

#[test]
fn a_compressed_reply_and_a_folder_serve_too() {
    require!(Program("curl"), Program("gzip"));
    let scratch = recorded();
    let folder = format!("tree/buildid/{}", build_id(&scratch));
    let script = format!("mkdir -p {folder}; cp syms/* {folder}/debuginfo; gzip syms/*");
    scratch.run_script(&script);
    let packed = scratch.read("syms/fib.debug.gz");
    let (url, _) = serve_file("200 OK\r\nContent-Encoding: gzip", &packed, packed.len());
    expect_names(report_with(&scratch, &url));

    scratch.run_script("rm -r cache");
    let urls = format!(
        "file://{0}/none file://{0}/tree",
        scratch.path("").display()
    );
    expect_names(report_with(&scratch, &urls));
}

#[test]
fn the_cache_is_shared_with_elfutils_and_obeys_its_control_files() {
    require!(Program("curl"), Program("debuginfod-find"));
    let scratch = recorded();
    let (lacking, _) = serve_file("404 Not Found", b"", 0);
    let (url, requests) = serve_debug_file(&scratch);
    let count = || requests.lock().unwrap().len();
    report_with(&scratch, &lacking).stdout();
    report_with(&scratch, &url).stdout();
    assert_eq!(count(), 0);
    scratch.write("cache/cache_miss_s", "0\n");
    expect_names(report_with(&scratch, &url));

    let find = scratch.command("debuginfod-find").words("debuginfo ./fib");
    let find = find.env("DEBUGINFOD_URLS", &url).env("no_proxy", "*");
    let found = find
        .env("DEBUGINFOD_CACHE_PATH", scratch.path("cache"))
        .stdout();
    assert_eq!(scratch.read(found.trim()), scratch.read("syms/fib.debug"));
    assert_eq!(count(), 1);

    let age = "cd cache; mkdir abcd own; touch -d '8 days ago' {abcd,own}/debuginfo *_interval_s";
    scratch.run_script(age);
    expect_names(report_with(&scratch, &url));
    let are_left = ["cache/abcd", "cache/own"].map(|folder| scratch.path(folder).exists());
    assert_eq!((are_left, count()), ([false, true], 1));
}

#[test]
fn an_interrupted_download_leaves_nothing_behind() {
    require!(Program("curl"));
    let scratch = recorded();
    let has_ended = Arc::new(Mutex::new(false));
    let flag = Arc::clone(&has_ended);
    let (url, requests) = serve(move |client| {
        _ = client.write_all(b"HTTP/1.1 200 OK\r\nContent-Length: 99999\r\n\r\n\x7fELF");
        _ = std::io::copy(client, &mut std::io::sink());
        *flag.lock().unwrap() = true;
    });
    let report = report_with(&scratch, &url).start();
    let is_asked = || !requests.lock().unwrap().is_empty();
    wait_until(is_asked, || "the server is not asked".into());
    report.interrupt();
    wait_until(|| *has_ended.lock().unwrap(), || "curl runs on".into());
    assert_eq!(scratch.shell("find cache -mindepth 1").stdout(), "");
}
