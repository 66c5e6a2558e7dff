//! What ties an entry of the tuning file to a nest. Users keep these values, so they must never change.

use frontend::{Frontend, Site};
use itertools::Itertools;

use crate::Settings;

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Key {
    /// The compiled source, from the tuning file's folder.
    pub file: String,
    pub function: String,
    /// Its [`fingerprint`].
    pub nest: String,
    /// What [`target`] gives.
    pub target: String,
}

/// The settings under which steps were measured, such as `avx2 256-bit threads`.
pub fn target(Settings { goal, semantics, .. }: &Settings) -> String {
    let instructions = goal.cpu.instructions.name();
    let threads = if goal.threads { "threads" } else { "no-threads" };
    let licence = if semantics.reassociate { " reassociate" } else { "" };
    format!("{instructions} {}-bit {threads}{licence}", goal.cpu.vector_bytes * 8)
}

/// A hash of the loops' preprocessed text and of their arrays' element types. The IR would say more, but it
/// changes from one release to the next. None if the front end refuses them.
pub fn fingerprint(frontend: &dyn Frontend, sites: &[Site]) -> Option<String> {
    let nest = frontend.translate(sites).ok()?;
    let types = nest
        .arrays
        .values()
        .filter(|array| array.is_memory())
        .map(|array| array.element.name)
        .sorted()
        .dedup();
    let text = &frontend.text()[sites.first()?.span.start..sites.last()?.span.end];
    let bytes = essence(text).into_iter().chain(types.flat_map(|name| [";", name]).flat_map(str::bytes));
    // FNV-1a.
    let hash = bytes
        .fold(0xcbf29ce484222325, |hash: u64, byte| (hash ^ u64::from(byte)).wrapping_mul(0x100000001b3));
    Some(format!("{hash:016x}"))
}

/// The text without what depends on its layout or its place: directives, spaces, strings, and a number that
/// follows a string as `__LINE__` follows `__FILE__` in an assertion.
fn essence(text: &[u8]) -> Vec<u8> {
    let lines = text.split(|&byte| byte == b'\n').filter(|line| !line.trim_ascii_start().starts_with(b"#"));
    let mut bytes = lines.flatten().copied().filter(|byte| !byte.is_ascii_whitespace()).peekable();
    let mut kept = Vec::new();
    while let Some(byte) = bytes.next() {
        kept.push(byte);
        if let quote @ (b'"' | b'\'') = byte {
            while let Some(inside) = bytes.next().filter(|&byte| byte != quote) {
                let escaped = bytes.next_if(|_| inside == b'\\');
                kept.extend([inside].into_iter().chain(escaped).filter(|_| quote == b'\''));
            }
            if quote == b'"' && bytes.next_if_eq(&b',').is_some() {
                while bytes.next_if(u8::is_ascii_digit).is_some() {}
            }
        }
    }
    kept
}
