//! How peerbench knows a file that it wrote and that no one has changed since.
//!
//! The mark is the SHA-256 of the contents, in an extended attribute, so that the file itself stays plain. Where the
//! file system has no attributes, as NFS often has none, a file that the user named gets it in a hidden one beside it.

use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, Read};
use std::path::{Path, PathBuf};

use sha2::{Digest, Sha256};

const ATTRIBUTE: &str = "user.peerbench.sha256";

pub(super) fn digest_of(contents: impl Read) -> io::Result<String> {
    let (mut contents, mut hash) = (BufReader::new(contents), Sha256::new());
    while let chunk @ [_, ..] = contents.fill_buf()? {
        let length = chunk.len();
        hash.update(chunk);
        contents.consume(length);
    }
    Ok(hash.finalize().iter().map(|byte| format!("{byte:02x}")).collect())
}

pub(super) fn attach(file: &File, digest: &str) -> io::Result<()> {
    xattr::FileExt::set_xattr(file, ATTRIBUTE, digest.as_bytes())
}

pub(super) fn path_beside(file: &Path) -> PathBuf {
    file.with_file_name(format!(".{}.peerbench", file.file_name().unwrap_or_default().display()))
}

/// The digest that the file had when peerbench wrote it.
pub(super) fn read(file: &Path) -> Option<String> {
    let attached = xattr::get(file, ATTRIBUTE).ok().flatten();
    String::from_utf8(attached.or_else(|| fs::read(path_beside(file)).ok())?).ok()
}
