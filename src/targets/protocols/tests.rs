use super::*;
use crate::random::Seed;

const DRIVERS: [Driver; 3] = [Driver::Mqtt, Driver::Nats, Driver::Redis];

#[test]
fn a_message_is_read_only_when_all_of_it_has_come() {
    let payload = [&b"\r\n"[..], &[7; 198]].concat();
    let frames: [[&[u8]; 2]; 3] = [
        [b"\x30\xcb\x01\x00\x01t", b""],
        [b"MSG t 4 200\r\n", b"\r\n"],
        [b">3\r\n$7\r\nmessage\r\n$1\r\nt\r\n$200\r\n", b"\r\n"],
    ];
    for (driver, [head, tail]) in DRIVERS.into_iter().zip(frames) {
        let whole = [head, &payload, tail, b"x"].concat();
        assert_eq!(
            driver.protocol().read(&whole),
            Some((Incoming::Message(&payload), &b"x"[..])),
            "{driver:?}"
        );
        for cut in 0..whole.len() - 1 {
            assert_eq!(driver.protocol().read(&whole[..cut]), None, "{driver:?} at {cut}");
        }
    }
}

#[test]
fn mqtt_gives_each_request_its_own_packet_id() {
    let (topic, mut packets) = (Topic { tag: 1, cell: 2 }, [Vec::new(), Vec::new()]);
    Driver::Mqtt.protocol().subscribe(topic, 258, &mut packets[0]);
    Driver::Mqtt.protocol().unsubscribe(topic, 259, &mut packets[1]);
    assert_eq!(packets.each_ref().map(|it| &it[2..4]), [[1, 2], [1, 3]]);
}

#[test]
fn a_web_server_is_no_broker() {
    for driver in DRIVERS {
        let read = driver.protocol().read(b"HTTP/1.1 400 Bad Request\r\n\r\n");
        assert_eq!(read.unwrap().0, Incoming::Garbled, "{driver:?}");
    }
}

#[test]
fn any_bytes_are_read_with_progress_and_no_panic() {
    let (mut rng, letters) = (Seed::of_run(1, 0).rng(), b"\x00\x01\x02\x20\x30\x90\xff\r\n\n$*>%-:1209 MSG");
    for _ in 0..20_000 {
        let input: Vec<u8> =
            (0..rng.below(24)).map(|_| letters[rng.below(letters.len() as u64) as usize]).collect();
        for driver in DRIVERS {
            assert!(driver.protocol().read(&input).is_none_or(|(_, rest)| rest.len() < input.len()));
        }
    }
}
