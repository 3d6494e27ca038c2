//! A bundle as one stream of bytes, for the compile cache and for pipes. It is no stored format: only
//! the version that wrote it need read it.
//!
//! After the mark come records: the manifest, the list of contents, each code file and each weight.
//! A record is its length, a checksum of that, its bytes, and a checksum of those. Each checksum is
//! seeded with the one before it, so records cannot change places.

use std::collections::BTreeMap;
use std::io::{self, BufWriter, Read, Write};

use bytes::Bytes;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_64_with_seed;

use super::{Bundle, invalid, require};
use crate::tensor::reserve;
use crate::{ElementType, Error, ErrorKind, Tensor};

const MARK: [u8; 8] = *b"tosacpk1";

#[derive(Serialize, Deserialize)]
struct Contents {
    code: Vec<String>,
    weights: Vec<(ElementType, Vec<u64>)>,
}

pub(super) fn write(bundle: &Bundle, to: &mut dyn Write) -> io::Result<()> {
    let described = |weight: &Tensor| (weight.element(), weight.shape().to_vec());
    let contents = Contents {
        code: bundle.code.keys().cloned().collect(),
        weights: bundle.weights.iter().map(described).collect(),
    };
    let lists = [serde_json::to_vec(&bundle.manifest)?, serde_json::to_vec(&contents)?];
    let files = lists.iter().chain(bundle.code.values()).map(Vec::as_slice);

    let (mut to, mut checksum) = (BufWriter::with_capacity(1 << 16, to), 0);
    to.write_all(&MARK)?;
    for record in files.chain(bundle.weights.iter().map(Tensor::bytes)) {
        for part in [&(record.len() as u64).to_le_bytes(), record] {
            checksum = xxh3_64_with_seed(part, checksum);
            to.write_all(part)?;
            to.write_all(&checksum.to_le_bytes())?;
        }
    }
    to.flush()
}

/// Where records come from.
pub(super) trait Input {
    fn take_bytes(&mut self, length: u64) -> Result<Bytes, Error>;
}

impl<R: Read> Input for R {
    fn take_bytes(&mut self, length: u64) -> Result<Bytes, Error> {
        let mut data = reserve(length)?;
        self.take(length).read_to_end(&mut data).map_err(failed)?;
        require!(data.len() as u64 == length, "it is cut short");
        Ok(data.into())
    }
}

/// Its records are not copied.
pub(super) struct InMemory(pub Bytes);

impl Input for InMemory {
    fn take_bytes(&mut self, length: u64) -> Result<Bytes, Error> {
        require!(length <= self.0.len() as u64, "it is cut short");
        Ok(self.0.split_to(length as usize))
    }
}

pub(super) fn read(from: &mut dyn Input) -> Result<Bundle, Error> {
    Records { from, checksum: 0 }.bundle().map_err(|error| match error.kind() {
        ErrorKind::Bundle => error.context("invalid packed bundle"),
        _ => error,
    })
}

struct Records<'a> {
    from: &'a mut dyn Input,
    checksum: u64,
}

impl Records<'_> {
    fn bundle(&mut self) -> Result<Bundle, Error> {
        require!(self.word()? == MARK, "it does not start as one");
        let (manifest, contents): (_, Contents) = (self.json()?, self.json()?);
        let mut code = BTreeMap::new();
        for name in contents.code {
            code.insert(name, self.next()?.into());
        }
        let weight = |(element, shape)| {
            let weight = Tensor::sharing(element, shape, self.next()?);
            weight.map_err(|error| invalid(error.to_string()))
        };
        let weights = contents.weights.into_iter().map(weight).collect::<Result<_, _>>()?;
        Bundle::new(manifest, code, weights)
    }

    fn next(&mut self) -> Result<Bytes, Error> {
        let length = self.word()?;
        self.check(&length)?;
        let data = self.from.take_bytes(u64::from_le_bytes(length))?;
        self.check(&data).map(|()| data)
    }

    fn json<T: DeserializeOwned>(&mut self) -> Result<T, Error> {
        serde_json::from_slice(&self.next()?).map_err(|error| invalid(error.to_string()))
    }

    fn word(&mut self) -> Result<[u8; 8], Error> {
        self.from.take_bytes(8).map(|word| std::array::from_fn(|byte| word[byte]))
    }

    /// Reads the checksum that follows `part`.
    fn check(&mut self, part: &[u8]) -> Result<(), Error> {
        self.checksum = xxh3_64_with_seed(part, self.checksum);
        require!(self.word()? == self.checksum.to_le_bytes(), "it does not match its checksum");
        Ok(())
    }
}

fn failed(error: io::Error) -> Error {
    match error.kind() {
        io::ErrorKind::UnexpectedEof => invalid("it is cut short"),
        _ => Error::new(ErrorKind::Io, format!("cannot read a packed bundle: {error}")),
    }
}
