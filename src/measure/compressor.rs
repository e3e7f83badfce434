//! Writes and reads histograms in HdrHistogram's compressed V2 format, with one encoder and decoder for each thread.
//!
//! The crate makes one for each histogram. That is an aligned block of up to 300 kB, and glibc
//! often cannot use the last one's place again, so a long sweep would grow by hundreds of megabytes.

use std::cell::RefCell;
use std::io::{self, Cursor, Write};

use flate2::Compression;
use flate2::bufread::ZlibDecoder;
use flate2::write::ZlibEncoder;
use hdrhistogram::serialization::{DeserializeError, Deserializer, Serializer, V2Serializer};
use hdrhistogram::{Counter, Histogram};

const COMPRESSED_V2_COOKIE: u32 = 0x1c84_9314;

thread_local! {
    static ENCODER: RefCell<ZlibEncoder<Vec<u8>>> = RefCell::new(ZlibEncoder::new(Vec::new(), Compression::default()));
    static DECODER: RefCell<ZlibDecoder<Cursor<Vec<u8>>>> = RefCell::new(ZlibDecoder::new(Cursor::default()));
}

pub(super) struct Compressor;

impl Compressor {
    /// It takes the plain V2 format too.
    pub fn read(bytes: &[u8]) -> Result<Histogram<u64>, DeserializeError> {
        match bytes
            .strip_prefix(&COMPRESSED_V2_COOKIE.to_be_bytes())
            .and_then(|rest| rest.get(size_of::<u32>()..))
        {
            Some(compressed) => DECODER.with_borrow_mut(|decoder| {
                decoder.reset(Cursor::new(compressed.into()));
                Deserializer::new().deserialize(decoder)
            }),
            None => Deserializer::new().deserialize(&mut &bytes[..]),
        }
    }
}

impl Serializer for Compressor {
    type SerializeError = io::Error;

    fn serialize<T: Counter, W: Write>(
        &mut self,
        histogram: &Histogram<T>,
        output: &mut W,
    ) -> io::Result<usize> {
        let compressed = ENCODER.with_borrow_mut(|encoder| {
            V2Serializer::new().serialize(histogram, encoder).map_err(io::Error::other)?;
            encoder.reset(Vec::new())
        })?;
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
        let (mut serializer, mut histogram) = (Compressor, Histogram::<u64>::new(3).unwrap());
        for round in 0..5 {
            let (mut ours, mut theirs) = (Vec::new(), Vec::new());
            serializer.serialize(&histogram, &mut ours).unwrap();
            V2DeflateSerializer::new().serialize(&histogram, &mut theirs).unwrap();
            assert_eq!(ours, theirs);
            assert!(Compressor::read(&theirs[..12]).is_err());
            assert_eq!(Compressor::read(&theirs).unwrap(), histogram);
            (0..1000).for_each(|number| histogram.record(number * number * round).unwrap());
        }
    }
}
