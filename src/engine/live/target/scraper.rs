//! Reads a real server's own metrics at each second of the window, in a thread of the server's worker.

use std::net::SocketAddr;
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender};
use std::time::Duration;

use itertools::Itertools;
use ureq::Agent;

use crate::engine::hosts::clock::ClockMap;
use crate::engine::hosts::control_socket::ControlSocket;
use crate::engine::hosts::ports::instance_addresses;
use crate::engine::live::control::{Instruction, Totals, WorkerMessage, WorkerSpec};
use crate::engine::live::worker::failure::Failure;
use crate::engine::live::worker::role::Role;
use crate::os::{self, Secret};
use crate::targets::{Pages, Readings, Scrape, Target};
use crate::units::Span;
use crate::workload::Window;

const TIME_OUT: Duration = Duration::from_millis(500);
const MOST_PAGE_BYTES: u64 = 8_000_000;

/// The server's `role`, and beside it the scraping, if its target asks for any.
pub(in crate::engine::live) struct Scraping<'w, R> {
    role: R,
    target: &'w Target,
    spec: &'w WorkerSpec,
    /// To the thread, which ends when this is dropped, and from it.
    thread: Option<(Sender<ClockMap>, Receiver<WorkerMessage>)>,
}

impl<'w, R> Scraping<'w, R> {
    pub fn beside(role: R, spec: &'w WorkerSpec, target: &'w Target) -> Self {
        Self { role, target, spec, thread: None }
    }

    /// `started` has each instance's address, unless the target has fixed ones.
    fn start(&mut self, started: &[SocketAddr]) -> Result<(), Failure> {
        let Some(scrape) = &self.target.settings.scrape else { return Ok(()) };
        let instances =
            instance_addresses(self.target.settings.addresses(), started).map_err(Failure::Target)?;
        // The client would take a port that has grown too long for 80.
        let check = |(address, number): (&SocketAddr, usize)| scrape.url.at(*address, number).validate(1);
        instances
            .iter()
            .zip(1..)
            .try_for_each(check)
            .map_err(|cure| Failure::Target(format!("`scrape.url`: {cure}")))?;
        let login = (self.target.settings.user.as_deref(), self.spec.password.as_ref());
        let scraper = Scraper::new(scrape, &instances, login, TIME_OUT);
        let ((to_thread, clocks), (messages, from_thread), window) =
            (mpsc::channel(), mpsc::channel(), self.spec.window);
        os::spawn_thread("scrape", move || _ = scraper.run(window, &clocks, &messages))?;
        self.thread = Some((to_thread, from_thread));
        Ok(())
    }
}

impl<R: Role> Role for Scraping<'_, R> {
    fn follow(&mut self, control: &mut ControlSocket, instruction: Instruction) -> Result<(), Failure> {
        match (&instruction, &self.thread) {
            (Instruction::Addresses { all, .. }, None) => self.start(all)?,
            (Instruction::Clock(clock), Some((clocks, _))) => _ = clocks.send(*clock),
            _ => {}
        }
        self.role.follow(control, instruction)
    }

    fn take_turn(&mut self, control: &mut ControlSocket) -> Result<bool, Failure> {
        self.thread.iter().flat_map(|it| it.1.try_iter()).try_for_each(|message| control.send(&message))?;
        self.role.take_turn(control)
    }

    fn finish(self, control: &mut ControlSocket) -> Result<Totals, Failure> {
        if let Some((clocks, messages)) = self.thread {
            drop(clocks);
            messages.iter().try_for_each(|message| control.send(&message))?;
        }
        self.role.finish(control)
    }
}

struct Source {
    instance: usize,
    url: String,
    /// The same without its password.
    shown_url: String,
}

struct Scraper {
    agent: Agent,
    sources: Vec<Source>,
    readings: Readings,
}

impl Scraper {
    fn new(
        scrape: &Scrape,
        instances: &[SocketAddr],
        (user, password): (Option<&str>, Option<&Secret>),
        time_out: Duration,
    ) -> Self {
        // A kept connection would be a dead one after a restart.
        let config = Agent::config_builder().max_idle_connections(0).proxy(None).max_redirects(0);
        let agent = config.http_status_as_error(false).timeout_global(Some(time_out)).build().into();
        let sources = instances.iter().zip(1..).map(|(address, instance)| {
            let url = scrape.url.at(*address, instance);
            Source { instance, url: url.with_login(user, password), shown_url: url.0 }
        });
        // A page that instances share counts once.
        let sources = sources.unique_by(|it| it.shown_url.clone()).collect();
        Self { agent, sources, readings: scrape.readings() }
    }

    /// Reads when the window opens, and at the end of each of its seconds.
    fn run(
        mut self,
        window: Window,
        clocks: &Receiver<ClockMap>,
        messages: &Sender<WorkerMessage>,
    ) -> Option<()> {
        let mut clock = clocks.recv().ok()?;
        for ended in [None].into_iter().chain((0..window.seconds()).map(Some)) {
            let due = ended.map_or(window.opens(), |index| window.second(index).end);
            while let wait = due - clock.run_time()
                && wait > Span::ZERO
            {
                match clocks.recv_timeout(wait.into()) {
                    Ok(newer) => clock = newer,
                    Err(RecvTimeoutError::Timeout) => {}
                    Err(RecvTimeoutError::Disconnected) => return None,
                }
            }
            let now = clock.run_time();
            for (index, values) in self.readings.take(ended, now, &self.fetch_all(now - due)) {
                messages.send(WorkerMessage::Scraped(index, values)).ok()?;
            }
        }
        Some(())
    }

    /// Side by side, so that an instance that is frozen holds up no other.
    fn fetch_all(&self, late: Span) -> Pages<String> {
        // A later page would tell of another second.
        let fetch =
            |url| if late > TIME_OUT.into() { Err("its host was too busy".into()) } else { self.fetch(url) };
        std::thread::scope(|scope| {
            let spawn = |url| std::thread::Builder::new().spawn_scoped(scope, move || fetch(url));
            let threads = Vec::from_iter(self.sources.iter().map(|source| spawn(&source.url)));
            let pages = threads.into_iter().zip(&self.sources).map(|(thread, source)| {
                let page = thread.map_err(|error| error.to_string());
                let page = page.and_then(|it| it.join().expect("a request does not panic"));
                (source.instance, page.map_err(|why| format!("cannot read {}: {why}", source.shown_url)))
            });
            pages.collect()
        })
    }

    fn fetch(&self, url: &str) -> Result<String, String> {
        let in_words = |error| match error {
            ureq::Error::Timeout(_) => format!("it took over {} ms", TIME_OUT.as_millis()),
            ureq::Error::BodyExceedsLimit(_) => {
                format!("the page has over {} MB", MOST_PAGE_BYTES / 1_000_000)
            }
            ureq::Error::Io(error) => error.to_string(),
            // Its own words would quote the address.
            ureq::Error::BadUri(_) => "it is no valid address".into(),
            error => error.to_string(),
        };
        let request = self.agent.get(url).header("Accept", "text/plain;version=0.0.4,*/*;q=0.1");
        let mut response = request.call().map_err(in_words)?;
        match response.status() {
            status if status.is_redirection() => {
                Err(format!("it redirects ({status}), so give the final address"))
            }
            status if !status.is_success() => Err(format!("it answers {status}")),
            _ => {
                let bytes = response.body_mut().with_config().limit(MOST_PAGE_BYTES).read_to_vec();
                Ok(String::from_utf8_lossy(&bytes.map_err(in_words)?).into())
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use std::io::{BufRead, BufReader, Read, Write};
    use std::net::TcpListener;

    use super::*;

    /// From a server on loopback that sends this once, and then nothing.
    fn fetch(answer: String) -> Result<String, String> {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let scrape: Scrape = toml::from_str("url = 'http://{host}:{port}/'\nmetrics = ['a']").unwrap();
        // Only silence is to run out of time, however slow the machine.
        let time_out = if answer.is_empty() { TIME_OUT } else { Duration::from_secs(120) };
        let scraper = Scraper::new(&scrape, &[listener.local_addr().unwrap()], (None, None), time_out);
        std::thread::spawn(move || {
            let mut stream = listener.accept().unwrap().0;
            BufReader::new(&stream).lines().map_while(Result::ok).find(String::is_empty);
            _ = stream.write_all(answer.as_bytes());
            _ = stream.read(&mut [0]);
        });
        scraper.fetch(&scraper.sources[0].url)
    }

    #[test]
    fn a_page_that_instances_share_is_read_once() {
        let instances = [1, 2].map(|port| SocketAddr::from(([127, 0, 0, 1], port)));
        let pages = ["{port}", "910{instance}", "9100"].map(|port| {
            let scrape =
                toml::from_str(&format!("url = 'http://{{host}}:{port}/'\nmetrics = ['a']")).unwrap();
            Scraper::new(&scrape, &instances, (None, None), TIME_OUT).sources.len()
        });
        assert_eq!(pages, [2, 2, 1]);
    }

    #[test]
    fn a_silent_server_a_redirect_an_error_and_a_huge_page_are_each_told() {
        let answer = |status: &str, body: &str| {
            format!("HTTP/1.1 {status}\r\nContent-Length: {}\r\n\r\n{body}", body.len())
        };
        assert_eq!(fetch(answer("200 OK", "a 1")).unwrap(), "a 1");
        assert_eq!(fetch(String::new()).unwrap_err(), "it took over 500 ms");
        assert!(
            fetch(answer("302 Found\r\nLocation: /other", "")).unwrap_err().contains("redirects (302 Found)")
        );
        assert_eq!(fetch(answer("404 Not Found", "a 1")).unwrap_err(), "it answers 404 Not Found");
        assert_eq!(fetch(answer("200 OK", &"#".repeat(8_000_001))).unwrap_err(), "the page has over 8 MB");
    }
}
