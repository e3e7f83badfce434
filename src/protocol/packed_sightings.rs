//! Sightings as one run of bytes. They are most of what bots report, and field by field they take twice as long.

use serde::{Deserialize, Deserializer, Serializer};

use super::Sighting;
use crate::geometry::Point;
use crate::ids::NodeId;
use crate::units::{Span, Time};

/// A peer, x, y and two halves of a time, which is `NEVER` where there is none.
type Words = [[u8; 4]; 5];

pub fn serialize<S: Serializer>(sightings: &[Sighting], writer: S) -> Result<S::Ok, S::Error> {
    let pack = |Sighting { peer, position, time }: &Sighting| -> Words {
        let nanos = time.unwrap_or(Time::NEVER).since_start().as_nanos();
        [
            peer.index() as u32,
            position.x_cm() as u32,
            position.y_cm() as u32,
            (nanos >> 32) as u32,
            nanos as u32,
        ]
        .map(u32::to_le_bytes)
    };
    let packed: smallvec::SmallVec<[Words; 32]> = sightings.iter().map(pack).collect();
    writer.serialize_bytes(packed.as_flattened().as_flattened())
}

pub fn deserialize<'b, D: Deserializer<'b>>(reader: D) -> Result<Vec<Sighting>, D::Error> {
    let unpack = |words: &Words| {
        let [peer, x, y, high, low] = words.map(u32::from_le_bytes);
        let time = Time::START + Span::from_nanos(u64::from(high) << 32 | u64::from(low));
        Sighting {
            peer: NodeId::from_index(peer as usize),
            position: Point::from_cm(x as i32, y as i32),
            time: Some(time).filter(|it| *it != Time::NEVER),
        }
    };
    Ok(<&[u8]>::deserialize(reader)?.as_chunks().0.as_chunks().0.iter().map(unpack).collect())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::protocol::TargetNews;

    #[test]
    fn sightings_come_back_as_they_went() {
        let sighting = |n: i32| Sighting {
            peer: NodeId::from_index(n as usize * 1000),
            position: Point::from_cm(-n, i32::MAX - n),
            time: (n % 3 > 0).then(|| Time::START + Span::from_nanos(1 << (n - 1))),
        };
        for count in [0, 1, 50] {
            let news = TargetNews::Shown { sightings: (0..count).map(sighting).collect(), is_snapshot: true };
            let back: TargetNews = postcard::from_bytes(&postcard::to_stdvec(&news).unwrap()).unwrap();
            assert_eq!(format!("{back:?}"), format!("{news:?}"));
        }
    }
}
