//! A mock game server with known faults, for the websocket starter's script.

use rcgen::{BasicConstraints, CertificateParams, IsCa, Issuer, KeyPair, date_time_ymd};

use crate::support::{Sandbox, has_python};

pub const SCRIPT: &str = "websocket_bots.lua";

/// Ten bots publish 40 events a second, and all see each other and each event.
const WORLD: &str = "
scheme = 'mock'
peers = 10
warmup = '1500ms'
duration = '3s'
drain = '3s'
world.size = 100
movement.model = 'waypoint'
positions.rate = 10
events.placement = 'in-aoi'
network.uplink = 'unlimited'

[targets.mock]
script = 'websocket_bots.lua'
transport = 'websocket'
path = '/game'
files = ['mock_game.py']
";

/// A sandbox whose mock.toml starts the mock with these options, and ends with those keys of its target.
pub fn with_game(options: &str, keys: &str) -> Option<Sandbox> {
    let sandbox = has_python("asyncio, ssl").then(Sandbox::new)?;
    sandbox.exits(0, "init websocket");
    sandbox.write("mock_game.py", include_str!("../programs/mock_game.py"));
    let options = String::from_iter(options.split_whitespace().map(|option| format!("'{option}', ")));
    sandbox.write(
        "mock.toml",
        format!("{WORLD}start = ['python3', 'mock_game.py', '{{port}}', {options}]\n{keys}\n"),
    );
    Some(sandbox)
}

impl Sandbox {
    /// Has the script send its velocity, and say where the server has put it.
    pub fn steer_by_inputs(&self) {
        self.edit(SCRIPT, r#"t = "pos", x"#, r#"t = "pos", vx = at.vx, vy = at.vy, x"#);
        self.edit(
            SCRIPT,
            "bot:snapshot()",
            "bot:snapshot() if message.you then bot:at(message.you.x, message.you.y) end",
        );
    }

    /// Writes NAME.pem, and NAME-server.pem with the key of a server that is called `host`. That shows NAME.pem itself, as after
    /// `openssl req -x509`, or a certificate that it has `issued`.
    pub fn certify(&self, name: &str, host: &str, is_issued: bool, last_year: i32) {
        let parameters = || {
            let mut parameters = CertificateParams::new([host.to_owned()]).unwrap();
            parameters.not_after = date_time_ymd(last_year, 1, 1);
            parameters
        };
        let (mut authority, key) = (parameters(), KeyPair::generate().unwrap());
        authority.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
        authority.distinguished_name.push(rcgen::DnType::CommonName, name);
        let root = authority.self_signed(&key).unwrap().pem();
        self.write(&format!("{name}.pem"), &root);
        let server = if is_issued {
            let own = KeyPair::generate().unwrap();
            own.serialize_pem() + &parameters().signed_by(&own, &Issuer::new(authority, key)).unwrap().pem()
        } else {
            key.serialize_pem() + &root
        };
        self.write(&format!("{name}-server.pem"), server);
    }
}
