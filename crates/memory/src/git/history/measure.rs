//! Finds what strangers' objects unpack to before libgit2 sees them, since it has no such bound.

use std::io::{self, BufRead, BufReader, Read};

use flate2::bufread::ZlibDecoder;
use soulkeep_core::history::ObjectKind;

use super::{Result, spend, unreadable};

const OFFSET_DELTA: u8 = 6;
const ID_DELTA: u8 = 7;
/// What an object costs beyond its content, so that the count of objects is bounded too.
const OVERHEAD: u64 = 64;

/// Takes from `room` the size of every object in `pack`, with deltas applied.
pub fn pack(pack: &[u8], room: &mut u64) -> Result<()> {
    let header = pack.strip_prefix(b"PACK\0\0\0\x02").and_then(<[u8]>::split_first_chunk);
    let (count, mut rest) = header.ok_or_else(|| unreadable("a pack has no header"))?;
    for _ in 0..u32::from_be_bytes(*count) {
        let first = byte(&mut rest)?;
        let high = if first & 0x80 == 0 { 0 } else { number(&mut rest)? };
        let (kind, size) = (first >> 4 & 7, high << 4 | u64::from(first & 15));
        spend(room, size + OVERHEAD)?;
        match kind {
            OFFSET_DELTA => drop(number(&mut rest)?),
            ID_DELTA => rest.read_exact(&mut [0; 20])?,
            _ => {}
        }
        let mut content = ZlibDecoder::new(&mut rest).take(size + 1);
        if matches!(kind, OFFSET_DELTA | ID_DELTA) {
            let (_base, result) = (number(&mut content)?, number(&mut content)?);
            spend(room, result.saturating_sub(size))?;
        }
        io::copy(&mut content, &mut io::sink())?;
        if content.limit() != 1 {
            return Err(unreadable("an object is not of the size that it states"));
        }
    }
    Ok(())
}

/// The content of a loose object's file. `None` for a tag.
pub fn loose(file: &[u8], room: &mut u64) -> Result<Option<(ObjectKind, Vec<u8>)>> {
    let broken = || unreadable("a loose object is damaged");
    let (mut content, mut header) = (BufReader::new(ZlibDecoder::new(file)), Vec::new());
    content.by_ref().take(32).read_until(0, &mut header)?;
    let header = String::from_utf8_lossy(&header);
    let (kind, size) = header.trim_end_matches('\0').split_once(' ').ok_or_else(broken)?;
    let size: u64 = size.parse().map_err(|_| broken())?;
    spend(room, size)?;
    let kind = match kind {
        "commit" => ObjectKind::Commit,
        "tree" => ObjectKind::Tree,
        "blob" => ObjectKind::Blob,
        _ => return Ok(None),
    };
    let mut data = Vec::new();
    content.take(size).read_to_end(&mut data)?;
    Ok(Some((kind, data)))
}

fn byte(input: &mut impl Read) -> io::Result<u8> {
    let mut byte = [0];
    input.read_exact(&mut byte).map(|()| byte[0])
}

/// Seven bits a byte, the lowest first.
fn number(input: &mut impl Read) -> Result<u64> {
    let mut number = 0;
    for shift in (0..56).step_by(7) {
        let byte = byte(input)?;
        number |= u64::from(byte & 0x7f) << shift;
        if byte & 0x80 == 0 {
            return Ok(number);
        }
    }
    Err(unreadable("an object states an absurd size"))
}
