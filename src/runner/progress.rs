//! Progress on stderr: a bar on a terminal, and plain lines elsewhere.

use std::collections::BTreeMap;
use std::io::{IsTerminal, Write};
use std::os::fd::AsFd;
use std::time::{Duration, Instant};

use indicatif::{ProgressBar, ProgressState, ProgressStyle};
use nix::poll::{PollFd, PollFlags, PollTimeout, poll};

use super::engine::Job;
use crate::engine::live::Glance;
use crate::measure::{DatedSecond, Status};
use crate::report::title;
use crate::store::{PointInfo, Record};
use crate::words::{plain_number, rounded as figure};

const BAR_STEPS: f64 = 1000.0;
/// Where there is no bar, a long run gets a line this often.
const LINE_PERIOD: Duration = Duration::from_secs(10);
const FIRST_LINE: Duration = Duration::from_secs(2);

pub(super) struct Progress {
    bar: Option<ProgressBar>,
    quiet: bool,
    /// Whether weights are seconds, so that the time left is known before the first run has ended.
    live: bool,
    started: Instant,
    runs_done: usize,
    weight_done: f64,
    runs_left: usize,
    weight_left: f64,
    /// Of that, what each run under way has done, by its point and repeat.
    under_way: BTreeMap<(usize, u32), f64>,
    next_line: Instant,
    /// The line below the bar, while a live run is in its window.
    second: String,
    has_warned: bool,
}

impl Progress {
    pub fn new(quiet: bool, live: bool) -> Self {
        let bar = (!quiet && std::io::stderr().is_terminal()).then(|| ProgressBar::new(BAR_STEPS as u64));
        Self {
            bar,
            quiet,
            live,
            started: Instant::now(),
            runs_done: 0,
            weight_done: 0.0,
            runs_left: 0,
            weight_left: 0.0,
            under_way: BTreeMap::new(),
            next_line: Instant::now() + FIRST_LINE,
            second: String::new(),
            has_warned: false,
        }
    }

    pub fn expect(&mut self, runs: usize, weight: f64) {
        (self.runs_left, self.weight_left) = (runs, weight);
        self.redraw();
    }

    pub fn skip(&mut self, job: Job<'_>) {
        self.under_way.remove(&(job.point.index, job.repeat));
        self.expect(self.runs_left.saturating_sub(1), (self.weight_left - job.weight(self.live)).max(0.0));
    }

    pub fn advance(&mut self, job: Job<'_>, share: f64) {
        self.under_way.insert((job.point.index, job.repeat), share * job.weight(self.live));
        let run = || format!("{}: {:.0}%", name_of(job), share * 100.0);
        if let Some(bar) = &self.bar {
            if self.under_way.keys().next() == Some(&(job.point.index, job.repeat)) {
                bar.set_message(run());
            }
            self.redraw();
        } else if Instant::now() >= self.next_line {
            self.print(&run());
        }
    }

    /// Of a live run, whose clock has just started.
    pub fn begin(&self, job: Job<'_>) {
        if let Some(bar) = &self.bar {
            bar.set_message(format!("{}: warming up", name_of(job)));
        }
    }

    /// The current second of a live run.
    pub fn show(&mut self, job: Job<'_>, glance: &Glance) {
        // The run waits for this call, and must not wait for a pager that has stopped reading.
        if self.quiet || !stderr_has_room() {
            return;
        }
        self.under_way
            .insert((job.point.index, job.repeat), glance.moment.start.since_start().as_secs_f64() + 1.0);
        if let Some(bar) = &self.bar {
            bar.set_message(name_of(job));
            self.second = in_words(glance);
            self.redraw();
        } else {
            _ = std::io::stderr().write_all(format!("{}, {}\n", name_of(job), in_words(glance)).as_bytes());
        }
    }

    pub fn warn_once(&mut self, warning: &str) {
        let write = || _ = writeln!(std::io::stderr(), "warning: {warning}");
        match &self.bar {
            _ if std::mem::replace(&mut self.has_warned, true) => {}
            Some(bar) => bar.suspend(write),
            None => write(),
        }
    }

    pub fn finish(&mut self, job: Job<'_>, record: &Record) {
        (self.runs_done, self.weight_done) = (self.runs_done + 1, self.weight_done + job.weight(self.live));
        self.second.clear();
        self.skip(job);
        let mean = record.measurements.as_ref().and_then(|measured| measured.deliveries.mean());
        let detail =
            record.failure.clone().or(mean.map(|mean| format!("mean {:.1} ms", mean.as_millis_f64())));
        let detail = detail.map_or(String::new(), |detail| format!(", {detail}"));
        let run = format!("{}, repeat {}: {}{detail}", title(&record.point), record.repeat, record.status());
        match &self.bar {
            Some(bar) if self.live || record.status() == Status::Failed => bar.println(run),
            Some(bar) => bar.set_message(run),
            None => self.print(&run),
        }
    }

    fn print(&mut self, run: &str) {
        self.next_line = Instant::now() + LINE_PERIOD;
        let left = self.time_left().filter(|left| left.as_secs() > 0);
        let left = left.map_or(String::new(), |left| format!(" ({} left)", rounded(left)));
        if !self.quiet {
            _ = writeln!(
                std::io::stderr(),
                "[{}/{}] {run}{left}",
                self.runs_done,
                self.runs_done + self.runs_left
            );
        }
    }

    /// What is done, and what is left.
    fn weights(&self) -> (f64, f64) {
        let under_way: f64 = self.under_way.values().sum();
        (self.weight_done + under_way, (self.weight_left - under_way).max(0.0))
    }

    fn time_left(&self) -> Option<Duration> {
        let (done, left) = self.weights();
        let measured_pace = (done > 0.0).then(|| self.started.elapsed().as_secs_f64() / done);
        Duration::try_from_secs_f64(measured_pace.or(self.live.then_some(1.0))? * left).ok()
    }

    fn redraw(&self) {
        let Some(bar) = &self.bar else { return };
        let end = self.time_left().map(|left| Instant::now() + left);
        let countdown = move |_: &ProgressState, text: &mut dyn std::fmt::Write| {
            if let Some(end) = end {
                _ = write!(text, "{} left", rounded(end.saturating_duration_since(Instant::now())));
            }
        };
        let (below, second) = (if self.second.is_empty() { "" } else { "\n{second}" }, self.second.clone());
        let second = move |_: &ProgressState, text: &mut dyn std::fmt::Write| _ = text.write_str(&second);
        let template = ["{bar:24} {prefix} {left}  {wide_msg}", below].concat();
        let style = ProgressStyle::with_template(&template).expect("the template is valid");
        bar.set_style(style.with_key("left", countdown).with_key("second", second));
        bar.set_prefix(format!("{}/{} runs", self.runs_done, self.runs_done + self.runs_left));
        let (done, left) = self.weights();
        bar.set_position((BAR_STEPS * done / (done + left).max(1.0)) as u64);
        bar.enable_steady_tick(Duration::from_secs(1));
    }
}

impl Drop for Progress {
    fn drop(&mut self) {
        if let Some(bar) = &self.bar {
            bar.finish_and_clear();
        }
    }
}

fn stderr_has_room() -> bool {
    poll(&mut [PollFd::new(std::io::stderr().as_fd(), PollFlags::POLLOUT)], PollTimeout::ZERO) != Ok(0)
}

fn name_of(job: Job<'_>) -> String {
    format!("{}, repeat {}", title(&PointInfo::of(job.point)), job.repeat)
}

fn in_words(
    Glance { moment: DatedSecond { start, phase, second }, delivered, missed, awaited }: &Glance,
) -> String {
    // A run with no events is told by what its peers show.
    let only_shows = delivered + missed + awaited == 0 && second.sight.is_some();
    let measured = |column, name, unit| Some(format!("{name} {}{unit}", figure(second.value(column)?)));
    let parts = [
        second.counts.map(|counts| format!("{} online", counts.online)),
        (!only_shows).then(|| format!("{} delivered", second.deliveries)),
        (*awaited > 0).then(|| format!("{awaited} awaited")),
        (!only_shows).then(|| format!("{missed} missed so far")),
        measured("p99_ms", "p99", " ms"),
        measured("age_p99_ms", "age p99", " ms").filter(|_| only_shows),
        measured("unseen_pct", "unseen", "%").filter(|_| only_shows),
        measured("server_cpu_pct", "server CPU", "%"),
        measured("server_memory_mb", "memory", " MB"),
    ];
    let phase =
        if phase.is_empty() { String::new() } else { format!(" ({})", phase.replace(char::is_control, " ")) };
    let parts = Vec::from_iter(parts.into_iter().flatten()).join(", ");
    format!("{} s{phase}: {parts}", plain_number(start.since_start().as_secs_f64()))
}

fn rounded(duration: Duration) -> humantime::FormattedDuration {
    humantime::format_duration(Duration::from_secs(duration.as_secs()))
}
