//! The host's sockets, as Linux lists them.

/// Each socket's own port, and the bytes that wait in it to be read. `protocol` is `tcp` or `udp`.
/// `None` where there is no /proc.
pub(crate) fn socket_table(protocol: &str) -> Option<Vec<(u16, u32)>> {
    let read = |version| std::fs::read_to_string(format!("/proc/net/{protocol}{version}")).ok();
    let tables = read("")? + &read("6").unwrap_or_default();
    let row = |line: &str| {
        let mut fields = line.split_ascii_whitespace();
        let (port, unread) = (fields.nth(1)?.split_once(':')?.1, fields.nth(2)?.split_once(':')?.1);
        Some((u16::from_str_radix(port, 16).ok()?, u32::from_str_radix(unread, 16).ok()?))
    };
    Some(tables.lines().filter_map(row).collect())
}
