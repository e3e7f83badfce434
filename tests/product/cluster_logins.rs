//! Logins that must cost the user nothing: no failed password, and no session of their own.

use std::process::Stdio;

use crate::clusters::TestCluster;
use crate::processes::{Background, wait_until};
use crate::support::finish;

#[test]
fn a_jump_host_that_wants_a_password_gets_none_and_only_one_login() {
    let Some(cluster) = TestCluster::in_namespaces() else { return };
    let count = |text: &str| cluster.sandbox.read("hosts/bastion.log").matches(text).count();
    let before = count("Accepted publickey");
    cluster.exits(0, "doctor");
    assert_eq!(count("Accepted publickey") - before, 3);

    cluster.edit(
        "bastion.conf",
        "AuthenticationMethods publickey",
        "AuthenticationMethods password\nPermitRootLogin yes",
    );
    cluster.restart_sshd("bastion");
    let everyone = "Host blade? server home\n";
    cluster.edit("ssh_config", "Host blade5 blade6 server\n", everyone);
    let by_command = "ProxyCommand ssh -F hosts/ssh_config -W %h:%p bastion";
    for (old, new) in [(everyone, everyone), ("ProxyJump bastion", by_command)] {
        cluster.edit("ssh_config", old, new);
        let (before, diagnosis) = (count("[preauth]"), cluster.exits(1, "doctor").stdout);
        assert!(
            diagnosis.contains("peerbench sends no password") && diagnosis.matches("not tried").count() == 7,
            "{diagnosis}"
        );
        wait_until("the bastion has logged it", || count("[preauth]") > before);
        assert_eq!([count("[preauth]") - before, count("Failed")], [1, 0]);
    }
    // An ssh whose prompt fails does send one, and the log shows it.
    let mut ssh = cluster.command("ssh -F hosts/ssh_config bastion true");
    finish(ssh.env("SSH_ASKPASS", "false").env("SSH_ASKPASS_REQUIRE", "force"));
    wait_until("the bastion has logged it", || count("Failed password") > 0);
}

#[test]
fn the_users_own_sessions_outlive_a_sweep() {
    let Some(cluster) = TestCluster::in_namespaces() else { return };
    let mut sweep =
        Background::start(&cluster.sandbox, cluster.peerbench("run small.toml --set duration=3s"));
    sweep.await_start(13);
    let sessions = ["blade1", "bastion", "server"].map(|host| {
        let mut ssh =
            cluster.command(&format!("ssh -F hosts/ssh_config {host} 'touch ~/here; read line; exit $line'"));
        let session = ssh.stdin(Stdio::piped()).spawn().unwrap();
        wait_until("the user is logged in", || cluster.sandbox.path(&format!("hosts/{host}/here")).exists());
        session
    });
    sweep.assert_exits(Some(0));
    // One that begins later shares their connections, and leaves them too.
    let logins = || cluster.sandbox.read("hosts/blade1.log").matches("Accepted").count();
    let before = logins();
    cluster.exits(0, "doctor");
    assert_eq!(logins(), before);
    for mut session in sessions.into_iter().rev() {
        std::io::Write::write_all(&mut session.stdin.take().unwrap(), b"7\n").unwrap();
        assert_eq!(session.wait().unwrap().code(), Some(7));
    }
}
