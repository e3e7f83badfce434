//! The address of a page of metrics. It is stored with the results, so a secret stands in it only as `{password}`.

use std::net::SocketAddr;

use serde::{Deserialize, Serialize};
use ureq::http::Uri;

use crate::os::Secret;
use crate::targets::placeholders::Placeholders;

/// A parameter whose name has one of these in it is taken for a secret.
const SECRET_NAMES: [&str; 9] = ["token", "key", "secret", "pass", "pw", "auth", "sig", "credential", "jwt"];

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Url(pub String);

impl Url {
    /// For so many instances. An error is the cure, and does not quote the address.
    pub fn validate(&self, instances: usize) -> Result<(), &'static str> {
        let malformed = "give a plain HTTP address, as in \"http://{host}:9100/metrics\"; only {host}, {port}, {instance}, {user} and {password} are filled in";
        let uri = self.sample(instances).filter(|uri| uri.scheme_str() == Some("http")).ok_or(malformed)?;
        let authority = uri.authority().map_or("", |it| it.as_str());
        let (login, place) = authority.rsplit_once('@').unwrap_or(("", authority));
        if uri.port_u16().is_none() && Some(place) != uri.host() {
            return Err("its port must be a number of at most 65535, for every instance");
        }
        // A login with no password may be a token.
        let has_typed_login = login.rsplit(':').next().is_some_and(|last| !last.is_empty())
            || login.ends_with(':') && login != ":" && !self.0.contains(":{password}@");
        let is_secret = |(name, value): (&str, &str)| {
            !value.is_empty() && SECRET_NAMES.iter().any(|it| name.to_ascii_lowercase().contains(it))
        };
        let mut parameters = uri.query().unwrap_or_default().split('&').filter_map(|it| it.split_once('='));
        if has_typed_login || parameters.any(is_secret) {
            return Err(
                "its password or token would be stored with the results; write {password} in its place, and name the variable that holds it in `password_env`",
            );
        }
        Ok(())
    }

    /// With a server on loopback, and an empty user and password.
    fn sample(&self, instance: usize) -> Option<Uri> {
        let text = self.at(([127, 0, 0, 1], 1).into(), instance).with_login(None, None);
        text.parse().ok().filter(|_| !text.contains(['{', '}', '#']))
    }

    /// The host that it sends the password to, if any. `{host}` counts as loopback.
    pub fn host_given_password(&self) -> Option<String> {
        Some(self.sample(1).filter(|_| self.0.contains("{password}"))?.host()?.into())
    }

    /// That of the instance with this number. It may still be shown.
    pub fn at(&self, server: SocketAddr, instance: usize) -> Self {
        let host = if server.is_ipv6() { format!("[{}]", server.ip()) } else { server.ip().to_string() };
        let known = Placeholders::default().with("host", host).with("port", server.port());
        Self(known.with("instance", instance).fill_in(&self.0))
    }

    pub fn with_login(&self, user: Option<&str>, password: Option<&Secret>) -> String {
        Placeholders::of_login(user, password).fill_in_url(&self.0)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_malformed_address_and_a_typed_secret_are_refused() {
        let refusal = |text: &str| Url(text.into()).validate(9).err().unwrap_or_default();
        for url in [
            "http://{host}:{port}/metrics",
            "http://localhost/m?format=prometheus",
            "http://[::1]:9100",
            "http://{host}:910{instance}/",
            "http://{user}:{password}@{host}/",
            "http://me:{password}@{host}:1/?token={password}",
        ] {
            assert_eq!(refusal(url), "", "{url}");
        }
        for url in ["", "{host}:9100", "https://{host}/", "http://{host}/{room}"] {
            assert!(refusal(url).starts_with("give a plain HTTP address"), "{url}");
        }
        assert!(refusal("http://{host}:99999/").contains("65535"));
        assert!(Url("http://{host}:910{instance}/".into()).validate(10).unwrap_err().contains("65535"));
        for url in [
            "http://me:pw@{host}/",
            "http://t0ken@{host}/",
            "http://t0ken:@{host}/",
            "http://{host}/?a=1&API_Key=x",
        ] {
            assert!(refusal(url).contains("would be stored"), "{url}");
        }
    }

    #[test]
    fn an_ipv6_host_gets_its_brackets_and_a_user_its_escapes() {
        let url = Url("http://{user}@{host}:{port}/{instance}".into()).at("[::1]:7".parse().unwrap(), 2);
        assert_eq!(url.with_login(Some("a@b"), None), "http://a%40b@[::1]:7/2");
    }
}
