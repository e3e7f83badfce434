//! The `[targets.NAME]` table.

use std::collections::BTreeMap;
use std::net::IpAddr;
use std::path::Path;

use itertools::Itertools;
use serde::{Deserialize, Serialize};
use smart_default::SmartDefault;
use toml::{Table, Value};

use super::protocols::Driver;
use super::reconnect::Reconnect;
use super::scrape::Scrape;
use super::tls::{TlsKeys, TlsSettings};
use super::transport::Transport;
use crate::invalid::Invalid;
use crate::programs::{ProgramSettings, is_inside_folder, is_plain_name, validate_words};
use crate::protocol::Metric;
use crate::units::{Length, Span};

const MOST_INSTANCES: usize = 256;
const MOST_SERVICES: usize = 32;

/// The process whose CPU and memory are read.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(untagged, expecting = "give a process's number, or the words of a command that prints it")]
pub(crate) enum Pid {
    Number(u32),
    Command(Vec<String>),
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(untagged, expecting = "give \"HOST:PORT\", or a list of those")]
enum Addresses {
    One(String),
    Several(Vec<String>),
}

/// What must run before the instances.
#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Service {
    pub start: Vec<String>,
    #[serde(default)]
    pub stop: Vec<String>,
    #[serde(default)]
    pub pid: Vec<String>,
    pub ready: Option<String>,
}

impl Service {
    /// What begins each message about it, and its lines in the log.
    pub fn label(name: &str) -> String {
        format!("service {name}: ")
    }

    /// From its table, or from the words of its `start` alone.
    fn of(value: &Value) -> Result<Self, toml::de::Error> {
        match value {
            Value::Table(keys) => keys.clone().try_into(),
            words => Ok(Self { start: words.clone().try_into()?, ..Self::default() }),
        }
    }

    fn commands(&self) -> impl Iterator<Item = &[String]> {
        [&self.start[..]]
            .into_iter()
            .chain([&self.stop[..], &self.pid].into_iter().filter(|it| !it.is_empty()))
    }
}

/// Who decides where a bot is.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Authority {
    Client,
    Server,
}

#[derive(Clone, Debug, SmartDefault, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct TargetSettings {
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub start: Vec<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub stop: Vec<String>,
    /// The text of the file that `{config}` names.
    pub config: Option<String>,
    pub ready: Option<String>,
    #[default(Span::from_secs(10))]
    pub start_timeout: Span,
    /// How to get the server. With it, a sweep goes on where the server is missing.
    pub install: Option<String>,
    address: Option<Addresses>,
    instances: Option<usize>,
    /// A table keeps their order.
    #[serde(skip_serializing_if = "Table::is_empty")]
    services: Table,
    pub pid: Option<Pid>,
    pub driver: Option<Driver>,
    #[default(Length::from_metres(400.0))]
    pub cell: Length,
    pub user: Option<String>,
    pub password_env: Option<String>,
    /// Whether the password may go to another host without `tls`.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub allow_cleartext_password: bool,
    pub script: Option<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub bots: Vec<String>,
    #[default(Transport::Tcp)]
    pub transport: Transport,
    pub path: Option<String>,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub headers: BTreeMap<String, String>,
    tls: Option<TlsSettings>,
    authority: Option<Authority>,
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
    /// The keys that it shares with a node program. The command is that of its bots, if it has one, and the files are all
    /// that a result folder keeps.
    pub fn program(&self) -> ProgramSettings {
        let Self { bots: command, params, mut files, folder, mut metrics, script, .. } = self.clone();
        self.scrape
            .iter()
            .flat_map(Scrape::columns)
            .for_each(|column| _ = metrics.entry(column).or_default());
        let ca = self.tls().and_then(|tls| tls.ca).filter(|ca| Path::new(ca).is_relative());
        files.extend(script.into_iter().chain(ca));
        ProgramSettings { command, params, files, folder, metrics }
    }

    pub fn connect_timeout(&self) -> Span {
        self.connect_timeout.unwrap_or(Span::from_secs(10))
    }

    /// One for each instance, or none where peerbench picks the ports.
    pub fn addresses(&self) -> &[String] {
        match &self.address {
            None => &[],
            Some(Addresses::One(only)) => std::slice::from_ref(only),
            Some(Addresses::Several(all)) => all,
        }
    }

    /// That of an instance's address, where it has one. Instances count from 0 here, and from 1 for users.
    pub fn host_of(&self, instance: usize) -> Option<&str> {
        Some(self.addresses().get(instance)?.rsplit_once(':')?.0.trim_matches(['[', ']']))
    }

    pub fn instances(&self) -> usize {
        self.instances.unwrap_or(self.addresses().len().max(1))
    }

    /// What begins each message about that instance, and its lines in the log. An only one has none.
    pub fn label_of_instance(&self, place: usize) -> String {
        if self.instances() > 1 { format!("instance {}: ", place + 1) } else { String::new() }
    }

    pub fn services(&self) -> impl Iterator<Item = (&str, Service)> {
        self.services.iter().map(|(name, value)| (name.as_str(), Service::of(value).unwrap_or_default()))
    }

    pub fn has_stop(&self) -> bool {
        !self.stop.is_empty() || self.services().any(|(_, service)| !service.stop.is_empty())
    }

    pub(super) fn tls(&self) -> Option<TlsKeys> {
        self.tls.clone()?.keys()
    }

    pub fn has_tls(&self) -> bool {
        self.tls().is_some()
    }

    pub fn server_has_authority(&self) -> bool {
        self.authority == Some(Authority::Server)
    }

    pub(super) fn scraped_url(&self) -> &str {
        self.scrape.as_ref().map_or("", |scrape| &scrape.url.0)
    }

    /// Each text in which placeholders are filled in, with its key.
    pub(super) fn templates(&self) -> Vec<(String, String)> {
        let own = [
            ("start", arguments(&self.start)),
            ("config", self.config.clone().unwrap_or_default()),
            ("stop", arguments(&self.stop)),
            ("path", self.path.clone().unwrap_or_default()),
            ("headers", self.headers.values().join(" ")),
            ("scrape.url", self.scraped_url().into()),
        ];
        let services = self.services().map(|(name, it)| {
            (format!("services.{name}"), it.commands().map(arguments).chain(it.ready.clone()).join(" "))
        });
        own.into_iter().map(|(key, text)| (key.into(), text)).chain(services).collect()
    }

    pub fn validate(&self, name: &str) -> Result<(), Invalid> {
        let key = |key: &str| format!("targets.{name}.{key}");
        if let Some((_, field, reason)) = self.objections().into_iter().find(|objection| objection.0) {
            return Err(Invalid::new(key(field), reason));
        }
        self.program().validate("targets", name)?;
        self.scrape.iter().try_for_each(|scrape| scrape.validate(&key("scrape"), self.instances()))?;
        for (words, field) in [(&self.start, "start"), (&self.stop, "stop"), (&self.bots, "bots")] {
            if !words.is_empty() {
                validate_words(&key(field), words)?;
            }
        }
        if let Some(Pid::Command(words)) = &self.pid {
            validate_words(&key("pid"), words)?;
        }
        self.validate_services(&key("services"))?;
        let waits = Span::from_millis(100)..=Span::from_secs(600);
        Invalid::unless_within(&key("start_timeout"), self.start_timeout, waits.clone())?;
        Invalid::unless_within(&key("connect_timeout"), self.connect_timeout(), waits)?;
        self.connect_rate
            .map_or(Ok(()), |rate| Invalid::unless_within(&key("connect_rate"), rate, 0.1..=1e6))?;
        self.reconnect.validate(&key("reconnect"))?;
        Invalid::unless_within(&key("cell"), self.cell, Length::from_metres(1.0)..=Length::MAX)?;
        Invalid::unless_within(&key("instances"), self.instances(), 1..=MOST_INSTANCES)?;
        Invalid::unless_within(&key("processes"), self.processes, 1..=256)
    }

    /// Whether each applies, its key, and what to do.
    #[rustfmt::skip]
    fn objections(&self) -> Vec<(bool, &'static str, &'static str)> {
        let (is_started, has_program, has_driver) = (!self.start.is_empty(), !self.bots.is_empty(), self.driver.is_some());
        let kinds_of_bots = [has_driver, self.script.is_some(), has_program].into_iter().filter(|it| *it).count();
        let has_handshake = self.script.is_some() && self.transport == Transport::WebSocket;
        let is_address = |address: &String| {
            let parts = address.rsplit_once(':').filter(|_| !address.contains(['@', '/', ' ']));
            parts.is_some_and(|(host, port)| !host.is_empty() && port.parse::<u16>().is_ok_and(|it| it > 0))
        };
        let is_variable = |name: &String| {
            name.starts_with(|it: char| !it.is_ascii_digit()) && name.chars().all(|it| it.is_ascii_alphanumeric() || it == '_')
        };
        let (addresses, tls, templates) = (self.addresses(), self.tls(), self.templates());
        let needs = |placeholder| templates.iter().any(|(_, text)| text.contains(placeholder));
        let is_told_its_port = self.start.iter().chain(&self.config).any(|text| text.contains("{port}"));
        let is_one_pid = match &self.pid {
            Some(Pid::Command(words)) => !words.iter().any(|word| word.contains("{instance}") || word.contains("{port}")),
            pid => pid.is_some(),
        };
        let is_astray = |ca: &String| Path::new(ca).is_relative() && !is_inside_folder(ca);
        vec![
            (!is_started && addresses.is_empty(), "start", "give the command that starts the server, or the `address` of one that is running"),
            (!addresses.iter().all(is_address), "address", "give only a host and a port, as in \"127.0.0.1:6379\"; a login goes in `user` and `password_env`, and a URL's other parts in `transport`, `tls` and `path`"),
            (!addresses.iter().all_unique(), "address", "each instance needs an address of its own"),
            (!addresses.is_empty() && addresses.len() != self.instances(), "instances", "give an `address` for each instance, or drop one of the two keys"),
            (is_started && addresses.is_empty() && !is_told_its_port, "start", "put {port} where the server takes its port, or give its fixed one in `address`"),
            (is_started && matches!(self.pid, Some(Pid::Number(_))), "pid", "a number is for a server that is running already; drop it or `start`, or give a command that prints it"),
            (is_one_pid && self.instances() > 1, "pid", "each instance has a process of its own, so give a command with {instance} or {port}"),
            (!is_started && self.ready.is_some(), "ready", "only the output of a server that `start` starts can be read"),
            (!is_started && !self.stop.is_empty(), "stop", "it is for a server that `start` starts"),
            (self.ready.as_deref() == Some(""), "ready", "give a text that the server prints, or drop the key"),
            (self.config.is_some() != self.start.iter().any(|word| word.contains("{config}")), "config", "`config` is the text of a file, and {config} in `start` is its path; give both or neither"),
            (kinds_of_bots != 1, "driver", "give either a `driver` (mqtt, nats or redis), a Lua `script`, or the command of your own `bots`"),
            (!self.script.iter().all(|it| is_inside_folder(it)), "script", "it is kept with the results, so give a file in the experiment's folder, or set `folder`"),
            (has_driver && self.transport != Transport::Tcp, "transport", "the drivers speak TCP; UDP and WebSocket need a `script`, or your own `bots`"),
            (has_driver && !self.params.is_empty(), "params", "only a `script` or your own `bots` get them"),
            (has_driver && self.server_has_authority(), "authority", "a broker moves no one; this needs a `script`, or your own `bots`"),
            (!has_handshake && self.path.is_some(), "path", "it is for a `script` with transport = \"websocket\""),
            (!has_handshake && !self.headers.is_empty(), "headers", "they are for a `script` with transport = \"websocket\""),
            (!self.path.iter().all(|path| path.starts_with('/')), "path", "it starts with a slash, as in \"/game\""),
            (tls.is_some() && has_program, "tls", "a bot program opens its own connections, so turn TLS on in the program"),
            (tls.is_some() && !self.transport.is_stream(), "tls", "TLS needs a stream, and UDP is none"),
            (tls.iter().flat_map(|it| &it.ca).any(is_astray), "tls.ca", "give a file in the experiment's folder, or an absolute path"),
            (!self.password_env.iter().all(is_variable), "password_env", "give the name of an environment variable, as in \"BROKER_PASSWORD\", and not the password"),
            (needs("{password}") && self.password_env.is_none(), "password_env", "{password} needs the name of the variable that holds it"),
            (needs("{user}") && self.user.is_none(), "user", "{user} needs this key"),
            (self.driver == Some(Driver::Mqtt) && self.password_env.is_some() && self.user.is_none(), "user", "MQTT takes no password without a user"),
        ]
    }

    fn validate_services(&self, key: &str) -> Result<(), Invalid> {
        Invalid::unless_within(key, self.services.len(), 0..=MOST_SERVICES)?;
        let unknown_port = |words: &[String], known: &[&str]| {
            let mut names = words
                .iter()
                .flat_map(|word| word.split('{').skip(1))
                .filter_map(|it| it.split_once(".port}"));
            names
                .find(|(name, _)| is_plain_name(name) && !known.contains(name))
                .map(|(name, _)| name.to_owned())
        };
        let mut known = Vec::new();
        for (name, value) in &self.services {
            let key = format!("{key}.{name}");
            if !is_plain_name(name) {
                return Err(Invalid::new(key, "a name has only letters, digits, hyphens and underscores"));
            }
            let service = Service::of(value).map_err(|error| {
                Invalid::new(
                    &key,
                    format!("{}; give the words of a command, or a table with `start`", error.message()),
                )
            })?;
            if service.ready.as_deref() == Some("") {
                return Err(Invalid::new(
                    format!("{key}.ready"),
                    "give a text that it prints, or drop the key",
                ));
            }
            service.commands().try_for_each(|words| validate_words(&key, words))?;
            let words = Vec::from_iter(service.commands().flatten().cloned());
            known.push(name.as_str());
            if let Some(other) = unknown_port(&words, &known) {
                return Err(Invalid::new(
                    key,
                    format!("{{{other}.port}} needs a service of that name before this one"),
                ));
            }
            if words.iter().any(|word| word.contains("{port}")) {
                return Err(Invalid::new(key, format!("write {{{name}.port}} for its port")));
            }
        }
        let of_instances = Vec::from_iter(self.start.iter().chain(&self.config).cloned());
        unknown_port(&of_instances, &known).map_or(Ok(()), |name| {
            Err(Invalid::new(key, format!("{{{name}.port}} needs a service of that name")))
        })
    }

    /// Whether a password would leave this machine in the clear, as far as the text of `address` and `scrape` tells.
    pub(super) fn exposes_password(&self, has_cluster: bool) -> bool {
        let is_remote = |host: &str| match host.trim_matches(['[', ']']).parse::<IpAddr>() {
            Ok(address) => !address.to_canonical().is_loopback() && !address.is_unspecified(),
            Err(_) => !host.eq_ignore_ascii_case("localhost"),
        };
        let is_far = has_cluster || (0..self.instances()).filter_map(|it| self.host_of(it)).any(is_remote);
        let scraped = self.scrape.as_ref().and_then(|scrape| scrape.url.host_given_password());
        let is_scraped_from_afar = scraped.is_some_and(|host| is_far || is_remote(&host));
        self.password_env.is_some() && (is_far && self.tls().is_none() || is_scraped_from_afar)
    }
}

/// A command without its program.
pub(super) fn arguments(words: &[String]) -> String {
    words.get(1..).unwrap_or_default().join(" ")
}
