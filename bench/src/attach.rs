//! Attaching to redis-server under load: the pause, and its speed before, during and after.

use std::io::{Read, Write};
use std::net::{TcpListener, TcpStream};
use std::process::{Child, Command, Stdio};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::thread;
use std::time::{Duration, Instant};

use crate::Result;
use crate::bench::Bench;
use crate::command::Job;
use crate::table::{self, milliseconds};

/// Killed when dropped.
struct Server {
    process: Child,
    port: u16,
}

impl Server {
    fn start(bench: &Bench) -> Result<Self> {
        let port = TcpListener::bind("127.0.0.1:0")?.local_addr()?.port();
        let mut command = Command::new("redis-server");
        command.args(["--bind", "127.0.0.1", "--save", ""]);
        command.args(["--port", &port.to_string()]);
        let process = command
            .current_dir(bench.path(""))
            .stdout(Stdio::null())
            .spawn()?;
        let server = Self { process, port };
        let start = Instant::now();
        while TcpStream::connect(("127.0.0.1", port)).is_err() {
            if start.elapsed() > Duration::from_secs(10) {
                return Err("redis-server does not start".into());
            }
            thread::sleep(Duration::from_millis(10));
        }
        Ok(server)
    }

    /// Times 100,000 increments by redis-benchmark, and checks that each one was made.
    fn load(&self) -> Result<f64> {
        let client = |program| Job::new(program).words(&format!("-h 127.0.0.1 -p {}", self.port));
        client("redis-cli").arg("flushall").run()?;
        let seconds = client("redis-benchmark")
            .words("-q -t incr -n 100000")
            .time()?;
        let get = client("redis-cli").words("get counter:__rand_int__");
        match get.run()?.stdout.trim() {
            "100000" => Ok(seconds),
            count => Err(format!("{count} of 100000 requests were served").into()),
        }
    }

    /// The longest that a client waits for an answer while `disturb` runs.
    fn longest_wait(&self, disturb: impl FnOnce() -> Result<()>) -> Result<f64> {
        let mut connection = TcpStream::connect(("127.0.0.1", self.port))?;
        let is_over = AtomicBool::new(false);
        thread::scope(|scope| {
            let client = scope.spawn(|| -> std::io::Result<_> {
                let mut longest = Duration::ZERO;
                while !is_over.load(Relaxed) {
                    let start = Instant::now();
                    connection.write_all(b"PING\r\n")?;
                    connection.read_exact(&mut [0; b"+PONG\r\n".len()])?;
                    longest = longest.max(start.elapsed());
                }
                Ok(longest.as_secs_f64())
            });
            let disturbed = disturb();
            is_over.store(true, Relaxed);
            let longest = client.join().map_err(|_| "the client has panicked")??;
            disturbed.map(|()| longest)
        })
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        let _ = self.process.kill();
        let _ = self.process.wait();
    }
}

pub(crate) fn run(bench: &Bench) -> Result<()> {
    let (server, untouched) = (Server::start(bench)?, Server::start(bench)?);
    let record = |duration: &str| {
        let process = Job::new("-p").arg(server.process.id().to_string());
        bench
            .fntrace
            .record(&format!("--duration {duration}"), &process)
            .map(drop)
    };
    table::heading("redis-server: a client's longest wait", &["wait"]);
    let first = server.longest_wait(|| record("100ms"))?;
    table::row("first attach", &[milliseconds(first)]);
    let [pause] = bench.race([&|| server.longest_wait(|| record("100ms"))]);
    table::row("later ones", &[milliseconds(pause?)]);

    table::heading("100,000 requests of redis-benchmark", &["wall time"]);
    let interrupted = thread::scope(|scope| {
        let load = scope.spawn(|| server.load().map_err(|error| error.to_string()));
        thread::sleep(Duration::from_millis(100));
        record("500ms")?;
        Ok::<_, Box<dyn std::error::Error>>(load.join().map_err(|_| "the load has panicked")??)
    })?;
    let calls = bench.fntrace.calls(None)?;
    let [never, after] = bench.race([&|| untouched.load(), &|| server.load()]);
    let (never, after) = (never?, after?);
    table::row("never attached", &[milliseconds(never)]);
    table::row("traced for 500 ms", &[milliseconds(interrupted)]);
    table::row("after detaching", &[milliseconds(after)]);
    println!(
        "  after / never: {:.2}; no request failed, and the trace has {calls} calls",
        after / never
    );
    Ok(())
}
