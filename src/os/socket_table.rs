//! The host's sockets, as Linux lists them.

use super::native::platform;

pub(crate) struct SocketRow {
    /// Its own.
    pub port: u16,
    pub has_unread: bool,
    pub inode: u64,
    /// The datagrams that found it full.
    pub drops: u64,
}

/// `protocol` is `tcp` or `udp`. `None` where there is no /proc.
pub(crate) fn socket_table(protocol: &str) -> Option<Vec<SocketRow>> {
    let read = |version| platform().read_statistics(&format!("net/{protocol}{version}"));
    let tables = read("")? + &read("6").unwrap_or_default();
    let row = |line: &str| {
        let mut fields = line.split_ascii_whitespace();
        let (port, unread) = (fields.nth(1)?.split_once(':')?.1, fields.nth(2)?.split_once(':')?.1);
        Some(SocketRow {
            port: u16::from_str_radix(port, 16).ok()?,
            has_unread: u32::from_str_radix(unread, 16).ok()? > 0,
            inode: fields.nth(4)?.parse().ok()?,
            drops: if protocol == "udp" { fields.next_back()?.parse().ok()? } else { 0 },
        })
    };
    Some(tables.lines().filter_map(row).collect())
}
