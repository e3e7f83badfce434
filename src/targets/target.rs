//! A target with its files read, and what is refused for it.

use std::ffi::OsString;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::grid::{self, MOST_CELLS};
use super::script::Source;
use super::settings::{Pid, TargetSettings, arguments};
use super::tls::Trust;
use super::wire::Dialler;
use crate::input::{files_below, read_small_text};
use crate::invalid::Invalid;
use crate::os::Secret;
use crate::programs::{Program, command_line};
use crate::protocol::Constants;
use crate::units::Span;
use crate::words::several;
use crate::workload::{Fault, FaultKind};

/// Where a server is looked for. Debian keeps daemons outside a user's own path.
pub(crate) fn search_path() -> OsString {
    let mut path = std::env::var_os("PATH").unwrap_or_default();
    path.push(":/usr/local/sbin:/usr/sbin");
    path
}

/// A target that is ready to be run.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Target {
    pub name: String,
    pub settings: TargetSettings,
    /// Where its commands run.
    pub folder: PathBuf,
    /// These two are read once, so that all runs and all hosts have the same.
    pub script: Option<Source>,
    trust: Option<Trust>,
}

impl Target {
    pub fn load(name: &str, settings: &TargetSettings, folder: PathBuf) -> Result<Self, Invalid> {
        let mut target =
            Self { name: name.into(), settings: settings.clone(), folder, script: None, trust: None };
        let read = |file: &str| read_small_text(&target.folder.join(file)).map_err(|error| error.to_string());
        let script = settings.script.as_deref().map(|file| Source::compile(file, read(file)?));
        let trust =
            settings.tls().map(|tls| tls.ca.as_deref().map_or(Ok(Trust::System), |ca| Trust::of(read(ca)?)));
        target.script = script.transpose().map_err(|reason| target.refusal("script", reason))?;
        target.trust = trust.transpose().map_err(|reason| target.refusal("tls.ca", reason))?;
        Dialler::validate(settings).map_err(|(key, reason)| target.refusal(key, reason))?;
        Ok(target)
    }

    pub fn dialler(&self, password: Option<&Secret>) -> Result<Dialler, String> {
        Dialler::new(&self.settings, self.trust.as_ref(), password)
    }

    pub fn program(&self) -> Program {
        Program { name: self.name.clone(), settings: self.settings.program(), folder: self.folder.clone() }
    }

    /// How to get its server, if it says so and this machine lacks it.
    pub fn missing_install(&self) -> Option<String> {
        let how = self.settings.install.clone()?;
        if let Some(file) = self.settings.files.iter().find(|file| self.awaits_install(file)) {
            return Some(format!("there is no {file}: {how}"));
        }
        let program = self.settings.start.first()?;
        let is_there = std::env::split_paths(&search_path())
            .chain([self.folder.clone()])
            .any(|it| it.join(program).is_file());
        (!is_there).then_some(how)
    }

    /// Whether one of its `files` may be what `install` brings.
    pub fn awaits_install(&self, file: &str) -> bool {
        self.settings.install.is_some() && !self.folder.join(file).exists()
    }

    fn refusal(&self, key: &str, reason: impl Into<String>) -> Invalid {
        Invalid::new(format!("targets.{}.{key}", self.name), reason.into())
    }

    pub fn password(&self) -> Result<Option<Secret>, Invalid> {
        // The variable goes unnamed, in case the password itself was typed there.
        let unset = "the environment has no variable of this name, or it is empty; export it";
        let read = |variable| Secret::read(variable).ok_or_else(|| self.refusal("password_env", unset));
        self.settings.password_env.as_deref().map(read).transpose()
    }

    /// It goes by the settings alone, and so looks no name up.
    pub fn refuse_cleartext_password(&self, has_cluster: bool) -> Result<(), Invalid> {
        let settings = &self.settings;
        if !settings.exposes_password(has_cluster) || settings.allow_cleartext_password {
            return Ok(());
        }
        let cure = match (settings.bots.is_empty(), has_cluster) {
            _ if settings.has_tls() => "`scrape` has no TLS, so if the network is trusted,",
            (false, _) => "if the bots encrypt it, or it is for tests only,",
            (true, true) => "turn on `tls`, or if it is for tests only, or the network is trusted,",
            (true, false) => {
                "turn on `tls`, give the `address` of a tunnel on localhost, or if it is for tests only,"
            }
        };
        let reason = format!(
            "the password would go to another host, and peerbench does not encrypt it; {cure} set targets.{}.allow_cleartext_password = true",
            self.name
        );
        Err(self.refusal("password_env", reason))
    }

    /// Refuses a password that is missing, or that stands in what a result folder keeps.
    pub fn refuse_stored_password(&self) -> Result<(), Invalid> {
        let Some(secret) = self.password()? else { return Ok(()) };
        let refuse = |key, cure: &str| {
            Err(self.refusal(key, format!("the password would be stored with the results; {cure}")))
        };
        let TargetSettings { ready, bots, params, pid, .. } = &self.settings;
        let for_bots = "let the bots read it from their environment, or a script from `bot.password`";
        let others = [
            ("ready", ready.clone().unwrap_or_default(), "wait for another text"),
            ("bots", arguments(bots), for_bots),
            (
                "pid",
                if let Some(Pid::Command(words)) = pid { arguments(words) } else { String::new() },
                "let the command read it from its environment",
            ),
            ("params", params.to_string(), for_bots),
            ("script", self.script.iter().map(Source::text).collect(), "use `bot.password`"),
        ];
        let templates = self.settings.templates();
        let templates =
            templates.iter().map(|(key, text)| (&**key, text.clone(), "write {password} in its place"));
        for (key, text, cure) in templates.chain(others) {
            if secret.stands_in(&text.replace("{password}", "").replace("bot.password", "")) {
                return refuse(key, cure);
            }
        }
        for file in &self.settings.files {
            let paths = files_below(&self.folder.join(file)).unwrap_or_default();
            if paths.iter().flat_map(std::fs::read).any(|bytes| secret.is_plain_in(&bytes)) {
                let cure =
                    "read it from the environment, use `config` with {password}, or choose another password";
                return refuse("files", &format!("{file} holds it, so {cure}"));
            }
        }
        Ok(())
    }

    pub fn try_out_script(&self) -> Result<(), Invalid> {
        let outcome = self.script.as_ref().map_or(Ok(()), Source::try_out);
        outcome.map_err(|reason| self.refusal("script", reason))
    }

    /// Refuses one of a run's `faults` that cannot be carried out on it.
    pub fn validate_fault(&self, fault: &Fault, faults: &[&Fault]) -> Result<(), Invalid> {
        let (name, is_started) = (&self.name, !self.settings.start.is_empty());
        let has_process = is_started || self.settings.pid.is_some();
        let is_down = |it: &&Fault| {
            it.kind == FaultKind::Restart
                && (it.during.start..=it.during.end).contains(&fault.during.start)
                && fault.instance.is_none_or(|instance| it.strikes(instance))
        };
        let holds_password =
            |secret: Secret| secret.stands_in(&arguments(&fault.words).replace("{password}", ""));
        let (key, reason) = match fault.kind {
            FaultKind::Restart if !is_started => (
                "kind",
                format!(
                    "peerbench can restart only a server that it has started; give targets.{name}.start, or restart it by a fault of the kind \"command\""
                ),
            ),
            _ if fault.instance.is_some_and(|instance| instance >= self.settings.instances()) => {
                ("instance", format!("{name} has {}", several(self.settings.instances(), "instance")))
            }
            FaultKind::Restart if self.settings.pid.is_some() && self.settings.stop.is_empty() => (
                "kind",
                format!(
                    "killing what targets.{name}.start has started would not end the process in `pid`; give targets.{name}.stop, or restart it by a fault of the kind \"command\""
                ),
            ),
            FaultKind::Pause if !has_process => (
                "kind",
                format!(
                    "a pause needs the server's process; give targets.{name}.start or targets.{name}.pid"
                ),
            ),
            _ if fault.names_the_pid() && !has_process => (
                "words",
                format!(
                    "{{pid}} needs the server's process; give targets.{name}.start or targets.{name}.pid"
                ),
            ),
            _ if fault.names_the_pid() && faults.iter().any(is_down) => {
                ("at", "a restart has the server down then, so there is no {pid}; give another time".into())
            }
            FaultKind::Command if self.password().ok().flatten().is_some_and(holds_password) => (
                "words",
                "the password would be stored with the results; let the command read it from its environment"
                    .into(),
            ),
            _ => return Ok(()),
        };
        Err(Invalid::new(format!("faults.{}.{key}", fault.name), reason))
    }

    /// For a network with this longest delay.
    pub fn validate_grid(&self, constants: &Constants, longest_delay: Span) -> Result<(), Invalid> {
        let reach = grid::reach(constants, constants.max_aoi_radius, longest_delay);
        let cells = grid::Grid::new(self.settings.cell, constants.world_size).most_cells_within(reach);
        if self.settings.driver.is_none() || cells <= MOST_CELLS {
            return Ok(());
        }
        let reason = format!(
            "a bot would subscribe to {cells} cells, over the limit of {MOST_CELLS}; make them larger"
        );
        Err(self.refusal("cell", reason))
    }

    pub fn describe(&self) -> Vec<(String, String)> {
        let TargetSettings { start, bots, driver, cell, script, .. } = &self.settings;
        let server = match (&start[..], self.settings.instances()) {
            ([], _) => self.settings.addresses().join(", "),
            (_, 1) => command_line(start),
            (_, instances) => format!("{instances} instances of {}", command_line(start)),
        };
        let driver = driver.map(|it| format!("{} with cells of {cell}", it.name()));
        let bots = driver.or(script.clone()).unwrap_or_else(|| command_line(bots));
        vec![("server".into(), server), ("bots".into(), bots)]
    }
}
