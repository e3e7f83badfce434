//! Writes histograms in HdrHistogram's compressed V2 format, all with one compressor.
//!
//! The crate's own serializer makes a compressor for each histogram. That is an aligned block of 300 kB, and glibc
//! often cannot use the last one's place again, so a long run grew by tens of megabytes.

use std::io::{self, Write};

use flate2::Compression;
use flate2::write::ZlibEncoder;
use hdrhistogram::serialization::{Serializer, V2Serializer};
use hdrhistogram::{Counter, Histogram};

const COMPRESSED_V2_COOKIE: u32 = 0x1c84_9314;

pub(super) struct LogSerializer {
    plain: V2Serializer,
    compressor: ZlibEncoder<Vec<u8>>,
}

impl LogSerializer {
    pub fn new() -> Self {
        Self { plain: V2Serializer::new(), compressor: ZlibEncoder::new(Vec::new(), Compression::default()) }
    }
}

impl Serializer for LogSerializer {
    type SerializeError = io::Error;

    fn serialize<T: Counter, W: Write>(
        &mut self,
        histogram: &Histogram<T>,
        output: &mut W,
    ) -> io::Result<usize> {
        self.plain.serialize(histogram, &mut self.compressor).map_err(io::Error::other)?;
        let compressed = self.compressor.reset(Vec::new())?;
        let head = [COMPRESSED_V2_COOKIE, compressed.len() as u32].map(u32::to_be_bytes);
        let all = [head.as_flattened(), &compressed].concat();
        output.write_all(&all).map(|()| all.len())
    }
}

#[cfg(test)]
mod tests {
    use hdrhistogram::serialization::V2DeflateSerializer;

    use super::*;

    #[test]
    fn it_writes_what_the_crates_own_does_however_often_it_is_used() {
        let (mut serializer, mut histogram) = (LogSerializer::new(), Histogram::<u64>::new(3).unwrap());
        for round in 0..5 {
            let (mut ours, mut theirs) = (Vec::new(), Vec::new());
            serializer.serialize(&histogram, &mut ours).unwrap();
            V2DeflateSerializer::new().serialize(&histogram, &mut theirs).unwrap();
            assert_eq!(ours, theirs);
            (0..1000).for_each(|number| histogram.record(number * number * round).unwrap());
        }
    }
}
