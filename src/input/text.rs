//! A file's text, and the form that its name gives it.

use std::borrow::Cow;
use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use flate2::read::MultiGzDecoder;

use super::names::composed;
use super::{MIB, Rules, Unreadable, limit_size};

/// What people bring and we do not read, by extension.
const OTHER_FORMS: [(&[&str], &str); 12] = [
    (&["xlsx", "xls", "ods", "numbers"], "a spreadsheet"),
    (&["zip", "tar", "tgz", "7z", "rar", "bz2", "xz", "zst"], "an archive other than one file in .gz"),
    (&["json", "jsonl", "ndjson", "geojson"], "JSON"),
    (&["xml", "graphml", "osm"], "XML"),
    (&["gpx"], "GPX"),
    (&["kml", "kmz"], "KML"),
    (&["gml"], "GML"),
    (&["yaml", "yml"], "YAML"),
    (&["html", "htm"], "a web page"),
    (&["parquet", "feather", "arrow"], "Parquet or Arrow"),
    (&["npy", "npz", "pkl", "pickle"], "a Python data file"),
    (&["mat", "h5", "hdf5", "db", "sqlite", "pdf", "shp", "pcap", "pcapng", "bag", "rds"], "a binary file"),
];

fn is_packed(path: &Path) -> bool {
    path.extension().is_some_and(|it| it.eq_ignore_ascii_case("gz"))
}

/// The file's name as it would be unpacked.
pub(crate) fn plain_name(path: &Path) -> PathBuf {
    if is_packed(path) { path.with_extension("") } else { path.into() }
}

/// In small letters, and before any `.gz`.
pub(crate) fn extension(path: &Path) -> String {
    plain_name(path).extension().unwrap_or_default().to_string_lossy().to_lowercase()
}

impl Unreadable {
    /// What is wrong with a line means nothing where the whole file is of another form. `known` are those that are read.
    pub fn or_other_form(self, path: &Path, known: &str) -> Self {
        let own = extension(path);
        let form = OTHER_FORMS.iter().find(|(extensions, _)| extensions.contains(&own.as_str()));
        form.map_or(self, |(_, form)| {
            Self::new(path, format!("it is {form}, which is not read here; give {known}"))
        })
    }
}

/// Reads the files of one input, which have one limit on their size, packed or not.
pub(crate) struct TextReader<'p> {
    /// What the user named.
    whole: &'p Path,
    limit_mib: u64,
    bytes_left: u64,
    rules: Rules,
}

impl<'p> TextReader<'p> {
    pub fn new(whole: &'p Path, files: &[PathBuf], limit_mib: u64, rules: Rules) -> Result<Self, Unreadable> {
        limit_size(whole, files, limit_mib)?;
        Ok(Self { whole, limit_mib, bytes_left: limit_mib * MIB, rules })
    }

    /// With `\n` for every kind of line end, and in one Unicode form.
    pub fn read(&mut self, path: &Path) -> Result<String, Unreadable> {
        let read = || -> io::Result<Vec<u8>> {
            let (mut file, mut bytes) = (File::open(path)?, Vec::new());
            if is_packed(path) {
                MultiGzDecoder::new(file).take(self.bytes_left + 1).read_to_end(&mut bytes)?;
            } else {
                file.read_to_end(&mut bytes)?;
            }
            Ok(bytes)
        };
        let bytes = read().map_err(|error| Unreadable::cannot_read(path, error))?;
        self.bytes_left = self.bytes_left.checked_sub(bytes.len() as u64).ok_or_else(|| {
            let reason =
                format!("it unpacks to more than the limit of {} MiB; give a part of it", self.limit_mib);
            Unreadable::new(self.whole, reason)
        })?;
        let refusal =
            "it is not UTF-8 text; save it as UTF-8 text or CSV, or if it is gzip, end its name in .gz";
        let mut text = decode(bytes).ok_or_else(|| Unreadable::new(path, refusal))?;
        if let (Rules::Current, Cow::Owned(composed)) = (self.rules, composed(&text)) {
            text = composed;
        }
        Ok(tidy(text))
    }
}

/// UTF-8, or what a BOM says. `None` if it is not that.
pub(crate) fn decode(bytes: Vec<u8>) -> Option<String> {
    let (text, _, is_malformed) = encoding_rs::UTF_8.decode(&bytes);
    (!is_malformed).then(|| text.into_owned())
}

fn tidy(mut text: String) -> String {
    text.drain(..text.len() - text.trim_start_matches('\u{feff}').len());
    if text.contains('\r') {
        text = text.replace("\r\n", "\n");
    }
    if text.contains('\r') { text.replace('\r', "\n") } else { text }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::gzip;

    #[test]
    fn packed_files_are_held_to_the_limit_together_as_they_unpack() {
        let folder = tempfile::tempdir().unwrap();
        let files = ["a.gz", "b.GZ"].map(|name| folder.path().join(name));
        files.iter().for_each(|file| std::fs::write(file, gzip(&"0 1 2\n".repeat(100_000))).unwrap());
        let mut reader = TextReader::new(folder.path(), &files, 1, Rules::Current).unwrap();
        assert_eq!(reader.read(&files[0]).unwrap().len(), 600_000);
        assert!(reader.read(&files[1]).unwrap_err().0.contains("unpacks to more than the limit of 1 MiB"));

        std::fs::write(&files[0], &gzip(&"0 1 2\n".repeat(1000))[..40]).unwrap();
        assert!(TextReader::new(folder.path(), &files, 1, Rules::Current).unwrap().read(&files[0]).is_err());
    }
}
