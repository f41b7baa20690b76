//! What the scenarios share: a folder to work in, the tracers, and interleaved timing.

use std::path::{self, Path, PathBuf};
use std::{env, fs, thread};

use tempfile::TempDir;

use crate::Result;
use crate::command::Job;
use crate::tracer::Tracer;

/// Something to time. Gives its wall time in seconds.
pub(crate) type Contender<'a> = &'a dyn Fn() -> Result<f64>;

pub(crate) struct Bench {
    pub(crate) fntrace: Tracer,
    pub(crate) uftrace: Tracer,
    /// Where downloads are kept from run to run.
    pub(crate) cache: PathBuf,
    folder: TempDir,
    rounds: usize,
}

impl Bench {
    pub(crate) fn new(fntrace: Option<&Path>, rounds: usize) -> Result<Self> {
        let own = env::current_exe()?;
        let fntrace = fntrace.map_or(Ok(own.with_file_name("fntrace")), path::absolute)?;
        // Beside the build, because /tmp may be in memory, and the figures include writing the trace.
        let cache = own.with_file_name("bench");
        fs::create_dir_all(&cache)?;
        let folder = TempDir::new_in(&cache)?;
        Ok(Self {
            fntrace: Tracer::fntrace(fntrace, folder.path()),
            uftrace: Tracer::uftrace(folder.path()),
            cache,
            folder,
            rounds,
        })
    }

    /// The machine and the method, to be quoted with the figures.
    pub(crate) fn description(&self) -> String {
        let [cpuinfo, load] = ["/proc/cpuinfo", "/proc/loadavg"]
            .map(|path| fs::read_to_string(path).unwrap_or_default());
        let model = cpuinfo
            .lines()
            .find_map(|line| line.strip_prefix("model name")?.split_once(": "));
        let model = model.map_or("unknown processor", |(_, name)| name);
        let load = load.split(' ').next().unwrap_or("?");
        let cores = thread::available_parallelism().map_or(0, usize::from);
        format!(
            "{model}, {cores} cores, load {load} at the start; medians of {} interleaved runs",
            self.rounds
        )
    }

    pub(crate) fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    /// Compiles a C sample.
    pub(crate) fn compile(&self, name: &str) -> Result<PathBuf> {
        let program = self.path(name.rsplit('/').next().unwrap_or(name));
        let source = sample(name).with_extension("c");
        let gcc = Job::new("gcc").words("-O1 -g -pthread");
        gcc.arg(source).arg("-o").arg(&program).run()?;
        Ok(program)
    }

    /// Runs the contenders in turn, round after round, so that a busy spell of the machine hits them alike.
    /// Gives each one's median, or its first error.
    pub(crate) fn race<const N: usize>(&self, contenders: [Contender; N]) -> [Result<f64>; N] {
        let mut results = [(); N].map(|()| Ok(Vec::new()));
        for _ in 0..self.rounds {
            for (contender, result) in contenders.iter().zip(&mut results) {
                if let Ok(times) = result {
                    match contender() {
                        Ok(time) => times.push(time),
                        Err(error) => *result = Err(error),
                    }
                }
            }
        }
        results.map(|result| result.map(median))
    }

    /// Races the same measurement of fntrace and of uftrace.
    pub(crate) fn race_tracers(&self, time: impl Fn(&Tracer) -> Result<f64>) -> [Result<f64>; 2] {
        self.race([&|| time(&self.fntrace), &|| time(&self.uftrace)])
    }
}

pub(crate) fn sample(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR"))
        .with_file_name("samples")
        .join(name)
}

fn median(mut times: Vec<f64>) -> f64 {
    times.sort_by(f64::total_cmp);
    f64::midpoint(times[(times.len() - 1) / 2], times[times.len() / 2])
}
