//! The words in braces that commands, configurations and requests may hold.

use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};

use crate::os::Secret;

/// It has no `Debug`, since it may hold the password.
#[derive(Clone, Default)]
pub(crate) struct Placeholders(Vec<(String, String)>);

impl Placeholders {
    pub fn of_login(user: Option<&str>, password: Option<&Secret>) -> Self {
        Self::default()
            .with("user", user.unwrap_or_default())
            .with("password", password.map_or("", Secret::expose))
    }

    pub fn with(mut self, name: &str, value: impl ToString) -> Self {
        self.0.push((format!("{{{name}}}"), value.to_string()));
        self
    }

    /// With each value escaped.
    pub fn fill_in_url(&self, url: &str) -> String {
        let escaped = |(name, value): &(String, String)| {
            (name.clone(), utf8_percent_encode(value, NON_ALPHANUMERIC).to_string())
        };
        Self(self.0.iter().map(escaped).collect()).fill_in(url)
    }

    /// In one pass, so that nothing in a value is taken for a placeholder.
    pub fn fill_in(&self, text: &str) -> String {
        let mut parts = text.split('{');
        let first = parts.next().unwrap_or_default().to_owned();
        parts.map(|part| format!("{{{part}")).fold(first, |filled, part| {
            let known =
                self.0.iter().find_map(|(name, value)| Some(value.clone() + part.strip_prefix(name)?));
            filled + &known.unwrap_or(part)
        })
    }

    pub fn fill_in_all(&self, words: &[String]) -> Vec<String> {
        words.iter().map(|word| self.fill_in(word)).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn values_and_other_braces_stay_as_they_are() {
        let known = Placeholders::default().with("password", "{port}").with("port", 7).with("redis.port", 8);
        assert_eq!(known.fill_in("{password}:{port} {{.Pid}} {{redis.port}} {"), "{port}:7 {{.Pid}} {8} {");
    }
}
