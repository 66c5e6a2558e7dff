//! Flat, little-endian memory.

use std::ops::Range;

use crate::Type;
use crate::data::{load, store};

pub struct Memory {
    pub bytes: Vec<u8>,
}

impl Memory {
    #[inline]
    pub fn load(&self, address: u64, ty: Type) -> Result<u64, String> {
        Ok(ty.extend(load(&self.bytes[self.checked(address, ty)?])))
    }

    #[inline]
    pub fn store(&mut self, address: u64, ty: Type, bits: u64) -> Result<(), String> {
        self.checked(address, ty).map(|range| store(&mut self.bytes[range], bits))
    }

    #[inline]
    fn checked(&self, address: u64, ty: Type) -> Result<Range<usize>, String> {
        let (size, bytes) = (self.bytes.len(), ty.bytes());
        let end = address.saturating_add(bytes);
        if end > size as u64 {
            Err(format!("address {} is outside the memory of {size} bytes", address as i64))
        } else if address & (bytes - 1) != 0 {
            Err(format!("address {address} is not a multiple of {bytes}"))
        } else {
            Ok(address as usize..end as usize)
        }
    }
}
