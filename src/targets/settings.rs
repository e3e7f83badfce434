//! The `[targets.NAME]` table.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::net::{IpAddr, SocketAddr};
use std::path::PathBuf;

use serde::{Deserialize, Serialize};
use smart_default::SmartDefault;
use toml::Table;

use super::grid::{self, MOST_CELLS};
use super::protocols::Driver;
use super::reconnect::Reconnect;
use super::scrape::Scrape;
use crate::input::files_at;
use crate::invalid::Invalid;
use crate::os::Secret;
use crate::programs::{Program, ProgramSettings, command_line, validate_words};
use crate::protocol::{Constants, HEADER_BYTES, Metric};
use crate::units::{Length, Span};
use crate::workload::{Fault, FaultKind};

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Transport {
    Tcp,
    Udp,
}

impl Transport {
    pub fn name(self) -> &'static str {
        match self {
            Self::Tcp => "tcp",
            Self::Udp => "udp",
        }
    }

    /// Of one packet, with IPv4's.
    pub fn header_bytes(self) -> usize {
        match self {
            Self::Tcp => 40,
            Self::Udp => HEADER_BYTES,
        }
    }

    /// A stream keeps its order, and waits where a datagram would be dropped.
    pub fn is_stream(self) -> bool {
        match self {
            Self::Tcp => true,
            Self::Udp => false,
        }
    }
}

/// The process whose CPU and memory are read.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(untagged, expecting = "give a process's number, or the words of a command that prints it")]
pub(crate) enum Pid {
    Number(u32),
    Command(Vec<String>),
}

#[derive(Clone, Debug, SmartDefault, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct TargetSettings {
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub start: Vec<String>,
    /// The text of the file that `{config}` names.
    pub config: Option<String>,
    pub ready: Option<String>,
    #[default(Span::from_secs(10))]
    pub start_timeout: Span,
    /// How to get the server. With it, a sweep goes on where the server is missing.
    pub install: Option<String>,
    pub address: Option<String>,
    pub pid: Option<Pid>,
    pub driver: Option<Driver>,
    #[default(Length::from_metres(400.0))]
    pub cell: Length,
    pub user: Option<String>,
    pub password_env: Option<String>,
    /// Whether the password may go to another host, which peerbench does not encrypt it for.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub allow_cleartext_password: bool,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub bots: Vec<String>,
    #[default(Transport::Tcp)]
    pub transport: Transport,
    /// On each host of peers.
    #[default(1)]
    pub processes: u32,
    /// The first bots' logins a second, over all processes.
    pub connect_rate: Option<f64>,
    connect_timeout: Option<Span>,
    #[serde(skip_serializing_if = "Reconnect::is_usual")]
    pub reconnect: Reconnect,
    pub params: Table,
    pub files: Vec<String>,
    pub folder: Option<String>,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub metrics: BTreeMap<String, Metric>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub scrape: Option<Scrape>,
}

impl TargetSettings {
    /// The keys that it shares with a node program. The command is that of its bots, if it has one.
    pub fn program(&self) -> ProgramSettings {
        let Self { bots: command, params, files, folder, mut metrics, .. } = self.clone();
        self.scrape
            .iter()
            .flat_map(Scrape::columns)
            .for_each(|column| _ = metrics.entry(column).or_default());
        ProgramSettings { command, params, files, folder, metrics }
    }

    pub fn connect_timeout(&self) -> Span {
        self.connect_timeout.unwrap_or(Span::from_secs(10))
    }

    fn mentions(&self, placeholder: &str) -> bool {
        self.start.iter().chain(&self.config).any(|text| text.contains(placeholder))
    }

    fn scraped_url(&self) -> &str {
        self.scrape.as_ref().map_or("", |scrape| &scrape.url.0)
    }

    pub fn validate(&self, name: &str) -> Result<(), Invalid> {
        self.program().validate("targets", name)?;
        self.scrape.iter().try_for_each(|scrape| scrape.validate(&format!("targets.{name}.scrape")))?;
        let key = |key: &str| format!("targets.{name}.{key}");
        for (words, field) in [(&self.start, "start"), (&self.bots, "bots")] {
            if !words.is_empty() {
                validate_words(&key(field), words)?;
            }
        }
        if let Some(Pid::Command(words)) = &self.pid {
            validate_words(&key("pid"), words)?;
        }
        let (is_started, has_bots) = (!self.start.is_empty(), !self.bots.is_empty());
        let is_address = |address: &String| {
            let parts = address.rsplit_once(':').filter(|_| !address.contains(['@', '/', ' ']));
            parts.is_some_and(|(host, port)| !host.is_empty() && port.parse::<u16>().is_ok_and(|it| it > 0))
        };
        let is_variable = |name: &String| {
            name.starts_with(|it: char| !it.is_ascii_digit())
                && name.chars().all(|it| it.is_ascii_alphanumeric() || it == '_')
        };
        let needs = |placeholder| self.mentions(placeholder) || self.scraped_url().contains(placeholder);
        #[rustfmt::skip]
        let faults = [
            (!is_started && self.address.is_none(), "start", "give the command that starts the server, or the `address` of one that is running"),
            (!self.address.iter().all(is_address), "address", "give only a host and a port, as in \"127.0.0.1:6379\"; a login goes in `user` and `password_env`"),
            (is_started && self.address.is_none() && !self.mentions("{port}"), "start", "put {port} where the server takes its port, or give its fixed one in `address`"),
            (is_started && matches!(self.pid, Some(Pid::Number(_))), "pid", "a number is for a server that is running already; drop it or `start`, or give a command that prints it"),
            (!is_started && self.ready.is_some(), "ready", "only the output of a server that `start` starts can be read"),
            (self.ready.as_deref() == Some(""), "ready", "give a text that the server prints, or drop the key"),
            (self.config.is_some() != self.start.iter().any(|word| word.contains("{config}")), "config", "`config` is the text of a file, and {config} in `start` is its path; give both or neither"),
            (self.driver.is_some() == has_bots, "driver", "give either a `driver` (mqtt, nats or redis), or the command of your own `bots`"),
            (!has_bots && self.transport != Transport::Tcp, "transport", "the drivers speak TCP; UDP needs your own `bots`"),
            (!has_bots && !self.params.is_empty(), "params", "only your own `bots` get them"),
            (!self.password_env.iter().all(is_variable), "password_env", "give the name of an environment variable, as in \"BROKER_PASSWORD\", and not the password"),
            (needs("{password}") && self.password_env.is_none(), "password_env", "{password} needs the name of the variable that holds it"),
            (needs("{user}") && self.user.is_none(), "user", "{user} needs this key"),
            (self.driver == Some(Driver::Mqtt) && self.password_env.is_some() && self.user.is_none(), "user", "MQTT takes no password without a user"),
        ];
        if let Some((_, field, reason)) = faults.into_iter().find(|fault| fault.0) {
            return Err(Invalid::new(key(field), reason));
        }
        Invalid::unless_within(
            &key("start_timeout"),
            self.start_timeout,
            Span::from_millis(100)..=Span::from_secs(600),
        )?;
        Invalid::unless_within(
            &key("connect_timeout"),
            self.connect_timeout(),
            Span::from_millis(100)..=Span::from_secs(600),
        )?;
        self.connect_rate
            .map_or(Ok(()), |rate| Invalid::unless_within(&key("connect_rate"), rate, 0.1..=1e6))?;
        self.reconnect.validate(&key("reconnect"))?;
        Invalid::unless_within(&key("cell"), self.cell, Length::from_metres(1.0)..=Length::MAX)?;
        Invalid::unless_within(&key("processes"), self.processes, 1..=256)
    }

    /// A word of `start`, or the `config`, as the server gets it.
    pub fn fill_in(&self, text: &str, address: SocketAddr, password: Option<&Secret>) -> String {
        // The password comes last, so that nothing in it is taken for a placeholder.
        text.replace("{host}", &address.ip().to_string())
            .replace("{port}", &address.port().to_string())
            .replace("{config}", "/dev/stdin")
            .replace("{user}", self.user.as_deref().unwrap_or_default())
            .replace("{password}", password.map_or("", Secret::expose))
    }

    /// Whether `address` or `scrape` takes a password off this machine, as far as its text tells.
    fn is_remote(&self) -> bool {
        let server = self.address.as_ref().and_then(|address| Some(address.rsplit_once(':')?.0));
        let scraped = self.scrape.as_ref().and_then(|scrape| scrape.url.host_given_password());
        server.into_iter().chain(scraped.as_deref()).any(|host| {
            match host.trim_matches(['[', ']']).parse::<IpAddr>() {
                Ok(address) => !address.to_canonical().is_loopback() && !address.is_unspecified(),
                Err(_) => !host.eq_ignore_ascii_case("localhost"),
            }
        })
    }
}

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
}

impl Target {
    pub fn program(&self) -> Program {
        Program { name: self.name.clone(), settings: self.settings.program(), folder: self.folder.clone() }
    }

    /// How to get its server, if it says so and this machine lacks it.
    pub fn missing_install(&self) -> Option<&str> {
        let program = self.settings.start.first()?;
        let is_there = std::env::split_paths(&search_path())
            .chain([self.folder.clone()])
            .any(|it| it.join(program).is_file());
        self.settings.install.as_deref().filter(|_| !is_there)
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
        let leaves_host = settings.password_env.is_some() && (has_cluster || settings.is_remote());
        if !leaves_host || settings.allow_cleartext_password {
            return Ok(());
        }
        let cure = match (settings.driver, has_cluster) {
            (None, _) => "if the bots encrypt it, or it is for tests only,",
            (Some(_), true) => "if it is for tests only, or the network is trusted,",
            (Some(_), false) => "give the `address` of a tunnel on localhost, or if it is for tests only,",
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
        let TargetSettings { start, config, ready, bots, params, files, pid, .. } = &self.settings;
        let arguments = |words: &[String]| words.get(1..).unwrap_or_default().join(" ");
        let (for_server, for_bots) =
            ("write {password} in its place", "let the bots read it from their environment");
        for (key, text, cure) in [
            ("start", arguments(start), for_server),
            ("config", config.clone().unwrap_or_default(), for_server),
            ("ready", ready.clone().unwrap_or_default(), "wait for another text"),
            ("scrape.url", self.settings.scraped_url().into(), for_server),
            ("bots", arguments(bots), for_bots),
            (
                "pid",
                if let Some(Pid::Command(words)) = pid { arguments(words) } else { String::new() },
                "let the command read it from its environment",
            ),
            ("params", params.to_string(), for_bots),
        ] {
            if secret.stands_in(&text.replace("{password}", "")) {
                return refuse(key, cure);
            }
        }
        for file in files {
            let paths = files_at(&self.folder.join(file)).unwrap_or_default();
            if paths.iter().flat_map(std::fs::read).any(|bytes| secret.is_plain_in(&bytes)) {
                let cure =
                    "read it from the environment, use `config` with {password}, or choose another password";
                return refuse("files", &format!("{file} holds it, so {cure}"));
            }
        }
        Ok(())
    }

    /// Refuses one of a run's `faults` that cannot be carried out on it.
    pub fn validate_fault(&self, fault: &Fault, faults: &[&Fault]) -> Result<(), Invalid> {
        let (name, is_started) = (&self.name, !self.settings.start.is_empty());
        let has_process = is_started || self.settings.pid.is_some();
        let is_down = |it: &&Fault| {
            it.kind == FaultKind::Restart && (it.during.start..=it.during.end).contains(&fault.during.start)
        };
        let holds_password =
            |secret: Secret| secret.stands_in(&fault.words.get(1..).unwrap_or_default().join(" "));
        let (key, reason) = match fault.kind {
            FaultKind::Restart if !is_started => (
                "kind",
                format!(
                    "peerbench can restart only a server that it has started; give targets.{name}.start, or restart it by a fault of the kind \"command\""
                ),
            ),
            FaultKind::Restart if self.settings.pid.is_some() => (
                "kind",
                format!(
                    "killing what targets.{name}.start has started would not end the process in `pid`; restart it by a fault of the kind \"command\""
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
        let TargetSettings { start, address, bots, driver, cell, .. } = &self.settings;
        let server = address.clone().filter(|_| start.is_empty()).unwrap_or_else(|| command_line(start));
        let bots =
            driver.map_or_else(|| command_line(bots), |it| format!("{} with cells of {cell}", it.name()));
        vec![("server".into(), server), ("bots".into(), bots)]
    }
}
