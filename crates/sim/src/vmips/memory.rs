//! Flat, little-endian memory.

use std::ops::Range;

use crate::Type;

pub struct Memory(Vec<u8>);

impl Memory {
    pub fn zeroed(bytes: u64) -> Self {
        Self(vec![0; bytes as usize])
    }

    pub fn bytes(&mut self) -> &mut [u8] {
        &mut self.0
    }

    #[inline]
    pub fn load(&self, address: u64, ty: Type) -> Result<u64, String> {
        let mut bits = [0; 8];
        match &self.0[self.checked(address, ty)?] {
            // A length that is known here makes the common case one move.
            whole if whole.len() == 8 => bits.copy_from_slice(whole),
            part => bits[..part.len()].copy_from_slice(part),
        }
        Ok(ty.extend(u64::from_le_bytes(bits)))
    }

    #[inline]
    pub fn store(&mut self, address: u64, ty: Type, bits: u64) -> Result<(), String> {
        let (range, bits) = (self.checked(address, ty)?, bits.to_le_bytes());
        match &mut self.0[range] {
            whole if whole.len() == 8 => whole.copy_from_slice(&bits),
            part => part.copy_from_slice(&bits[..ty.bytes() as usize]),
        }
        Ok(())
    }

    #[inline]
    fn checked(&self, address: u64, ty: Type) -> Result<Range<usize>, String> {
        let (size, bytes) = (self.0.len(), ty.bytes());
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
