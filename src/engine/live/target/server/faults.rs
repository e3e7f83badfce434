//! Carries out the faults that strike on the server's host: restarts, pauses and commands. Nothing here waits.

use std::sync::Arc;
use std::time::Duration;

use super::life::Server;
use super::process::{GRACE, Launcher, PROBING_PERIOD};
use crate::engine::live::worker::failure::Failure;
use crate::os::{Guarded, NOT_STARTED};
use crate::programs::command_line;
use crate::protocol::TargetNews;
use crate::units::Time;
use crate::workload::{Fault, FaultKind, Phases};

/// Each goes by its place among the run's faults.
pub(super) struct Faults {
    phases: Arc<Phases>,
    next: usize,
    /// Until the server is ready again.
    restart: Option<usize>,
    pause: Option<usize>,
    commands: Vec<(usize, Guarded)>,
    /// Until then, a command may have put another process in the place of one that was running already.
    may_replace_until: Time,
    has_server_ended: bool,
    pub news: Vec<TargetNews>,
}

impl Faults {
    pub fn new(phases: Arc<Phases>) -> Self {
        Self {
            phases,
            next: 0,
            restart: None,
            pause: None,
            commands: Vec::new(),
            may_replace_until: Time::START,
            has_server_ended: false,
            news: Vec::new(),
        }
    }

    pub fn next_due(&self, now: Time) -> Time {
        let faults = &self.phases.faults;
        let ends = self.restart.iter().chain(&self.pause).map(|place| faults[*place].during.end);
        let due = ends.chain(faults.get(self.next).map(|fault| fault.during.start));
        due.map(|time| if time > now { time } else { now + PROBING_PERIOD.into() })
            .min()
            .unwrap_or(Time::NEVER)
    }

    /// Does all that is due. It also sees whether the server has ended unasked, after which there is nothing to do.
    pub fn catch_up(
        &mut self,
        now: Time,
        server: &mut Server,
        launcher: &Launcher<'_>,
    ) -> Result<(), Failure> {
        let phases = self.phases.clone();
        while !self.has_server_ended {
            self.follow_commands(now)?;
            if let Some(place) = self.pause.take_if(|place| phases.faults[*place].during.end <= now) {
                server.thaw();
                self.note_over(place);
            }
            if let Some(how) = self.follow_server(now, server, launcher)? {
                self.has_server_ended = true;
                self.news.push(TargetNews::ServerEnded(how));
            } else if let Some(fault) = phases.faults.get(self.next).filter(|it| it.during.start <= now) {
                self.begin(self.next, fault, server, launcher)?;
                self.next += 1;
            } else {
                break;
            }
        }
        Ok(())
    }

    fn note_over(&mut self, place: usize) {
        self.news.push(TargetNews::FaultOver(place));
    }

    fn begin(
        &mut self,
        place: usize,
        fault: &Fault,
        server: &mut Server,
        launcher: &Launcher<'_>,
    ) -> Result<(), Failure> {
        let remark = |what: &str| {
            launcher.log.remark(&format!(
                "{what} at {}, for {:?}",
                fault.during.start.since_start(),
                fault.name
            ))
        };
        match fault.kind {
            FaultKind::Restart => {
                server.kill();
                remark("kills the server");
                self.restart.replace(place).into_iter().for_each(|unfinished| self.note_over(unfinished));
            }
            FaultKind::Pause => {
                if !server.freeze(fault.during.end - fault.during.start)? {
                    return Err(failure(fault, "the server has no known process to pause by now"));
                }
                remark("pauses the server");
                self.pause = Some(place);
            }
            FaultKind::Command => {
                let words = words_of(fault, server)?;
                remark("runs a command");
                self.commands.push((place, launcher.command(&words)?));
            }
            FaultKind::Cut | FaultKind::Degrade | FaultKind::Crash => return Ok(()),
        }
        self.news.push(TargetNews::FaultBegun(place));
        Ok(())
    }

    fn follow_commands(&mut self, now: Time) -> Result<(), Failure> {
        for (place, mut command) in std::mem::take(&mut self.commands) {
            let fault = &self.phases.faults[place];
            self.may_replace_until =
                self.may_replace_until.max(fault.during.end.max(now) + self.phases.aftermath);
            let what = match command.wait_for(Duration::ZERO) {
                None => {
                    self.commands.push((place, command));
                    continue;
                }
                Some(status) if status.success() => {
                    self.note_over(place);
                    continue;
                }
                Some(status) if status.code() == Some(NOT_STARTED.into()) => "did not start".into(),
                Some(status) => format!("ended ({status})"),
            };
            return Err(failure(fault, &format!("`{}` {what}", command_line(&fault.words))));
        }
        Ok(())
    }

    /// Returns how the server has ended, if that is no part of a fault.
    fn follow_server(
        &mut self,
        now: Time,
        server: &mut Server,
        launcher: &Launcher<'_>,
    ) -> Result<Option<String>, Failure> {
        let Some(place) = self.restart else {
            if launcher.target.settings.pid.is_some()
                && now < self.may_replace_until
                && server.usage.is_gone()
            {
                server.usage.lose_sight();
            }
            return Ok(server.ending());
        };
        let Fault { name, during, .. } = &self.phases.faults[place];
        if now < during.end {
            return Ok(None);
        }
        match server.revive(launcher, now - during.end)? {
            Ok(false) => {}
            Ok(true) => self.restart.take().into_iter().for_each(|place| self.note_over(place)),
            Err(why) => return Ok(Some(format!("it did not come up again after {name:?}: {why}"))),
        }
        Ok(None)
    }

    /// At the end of the run. A command that still runs has excused all that came after its start.
    pub fn await_commands(&mut self, now: Time) -> Result<(), Failure> {
        if self.has_server_ended {
            return Ok(());
        }
        self.commands.iter_mut().for_each(|(_, command)| _ = command.wait_for(GRACE));
        self.follow_commands(now)?;
        self.commands.first().map_or(Ok(()), |(place, _)| {
            let fault = &self.phases.faults[*place];
            let cure = "make the run longer, or the command shorter";
            Err(failure(fault, &format!("`{}` outlasted the run; {cure}", command_line(&fault.words))))
        })
    }

    pub fn end_commands(&mut self) {
        self.commands.drain(..).for_each(|(_, mut command)| command.terminate(GRACE));
    }
}

fn failure(fault: &Fault, what: &str) -> Failure {
    Failure::Target(format!("faults.{}: {what}", fault.name))
}

fn words_of(fault: &Fault, server: &mut Server) -> Result<Vec<String>, Failure> {
    let (address, pid) = (server.address, server.pid().map(|pid| pid.to_string()));
    if pid.is_none() && fault.names_the_pid() {
        return Err(failure(fault, "the server has no known process for {pid} by now"));
    }
    let fill_in = |word: &String| {
        word.replace("{host}", &address.ip().to_string())
            .replace("{port}", &address.port().to_string())
            .replace("{pid}", pid.as_deref().unwrap_or_default())
    };
    Ok(fault.words.iter().map(fill_in).collect())
}
