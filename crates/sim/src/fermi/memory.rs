//! The address spaces, and the contents of global memory.
//!
//! Each buffer lies far from the others, so an access that leaves one is caught and can be named.

use super::instruction::{Access, Space};
use crate::data::seeded;
use crate::types::Type;

/// The generic addresses that each space but the global one takes.
const WINDOW: u64 = 1 << 24;
/// From one buffer to the next. A dozen fit in 32 bits.
const SPACING: u64 = 1 << 28;
/// No buffer has more bytes.
pub const LARGEST: u64 = SPACING / 2;

impl Space {
    /// The generic address of its first byte.
    pub(super) fn base(self) -> u64 {
        self as u64 * WINDOW
    }
}

impl Access {
    /// The space, and the address within it.
    #[inline]
    pub(super) fn resolve(self, base: u64) -> (Space, u64) {
        let address = base.wrapping_add(self.offset);
        match self.space {
            Some(Space::Global) => (Space::Global, address),
            // nvcc computes these in 32 bits.
            Some(space) => (space, address as i32 as u64),
            None => {
                let windows = [Space::Shared, Space::Private, Space::Parameter];
                let window = windows.into_iter().find(|&window| window as u64 == address / WINDOW);
                let space = window.unwrap_or(Space::Global);
                (space, address - space.base())
            }
        }
    }
}

pub struct Memory(pub(super) Vec<Buffer>);

/// A module's variable, or an array that a kernel is given.
#[derive(Clone)]
pub struct Buffer {
    pub name: String,
    /// Of its elements.
    pub ty: Type,
    pub bytes: Vec<u8>,
    /// With the key to seeded values it has no end: it grows to wherever it is touched.
    pub key: Option<u64>,
}

impl Memory {
    /// Of the buffer that was added as this number. A module's variables come first.
    pub(super) fn address(number: usize) -> u64 {
        (number as u64 + 1) * SPACING
    }

    /// Gives its address.
    pub fn add(&mut self, name: &str, ty: Type, key: Option<u64>) -> u64 {
        self.0.push(Buffer { name: name.into(), ty, bytes: vec![], key });
        Self::address(self.0.len() - 1)
    }

    /// All of the buffer that begins at an address.
    pub fn contents(&mut self, address: u64) -> &mut Vec<u8> {
        &mut self.0[(address / SPACING - 1) as usize].bytes
    }

    /// One of the buffer that begins at an address.
    pub(super) fn element(&mut self, address: u64, index: u64, ty: Type) -> Result<&mut [u8], String> {
        match index * ty.bytes() < LARGEST {
            true => self.bytes(address + index * ty.bytes(), ty.bytes()),
            false => Err(format!("an array has at most {LARGEST} bytes")),
        }
    }

    #[inline]
    pub(super) fn bytes(&mut self, address: u64, count: u64) -> Result<&mut [u8], String> {
        let number = (address.wrapping_sub(LARGEST) / SPACING) as usize;
        let Some(buffer) = self.0.get_mut(number) else {
            return Err(format!("address {address:#x} is in no array"));
        };
        let start = address.wrapping_sub(Self::address(number));
        if let Buffer { key: Some(key), ty, .. } = *buffer
            && start < LARGEST
        {
            while (buffer.bytes.len() as u64) < start + count {
                let bits = seeded(key, buffer.bytes.len() as u64 / ty.bytes(), ty);
                buffer.bytes.extend(&bits.to_le_bytes()[..ty.bytes() as usize]);
            }
        }
        let (length, name) = (buffer.bytes.len(), &buffer.name);
        part(&mut buffer.bytes, start, count).ok_or_else(|| match start as i64 {
            before @ ..0 => format!("it lies {} bytes before `{name}`", -before),
            _ => format!("byte {start} is past the {length} of `{name}`"),
        })
    }
}

#[inline]
pub(super) fn part(bytes: &mut [u8], start: u64, count: u64) -> Option<&mut [u8]> {
    bytes.get_mut(start as usize..start.checked_add(count)? as usize)
}
