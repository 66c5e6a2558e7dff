//! Macros that turn isl's take, keep and give annotations into safe methods.

use std::ffi::{CStr, c_char, c_int};

use super::{Context, Result};

/// Something that an isl function returns.
pub(super) trait Given: Sized {
    type Raw;

    /// # Safety
    /// `raw` is what `function` just returned in `context`.
    unsafe fn accept(raw: Self::Raw, context: &Context, function: &'static str) -> Result<Self>;
}

/// `isl_size` and isl's enumerations, which are negative on failure.
impl Given for u32 {
    type Raw = c_int;

    unsafe fn accept(raw: c_int, context: &Context, function: &'static str) -> Result<Self> {
        raw.try_into().map_err(|_| context.failure(function))
    }
}

impl Given for bool {
    type Raw = c_int;

    unsafe fn accept(raw: c_int, context: &Context, function: &'static str) -> Result<Self> {
        if raw < 0 { Err(context.failure(function)) } else { Ok(raw > 0) }
    }
}

/// A string that isl keeps.
impl Given for String {
    type Raw = *const c_char;

    unsafe fn accept(raw: *const c_char, context: &Context, function: &'static str) -> Result<Self> {
        if raw.is_null() {
            return Err(context.failure(function));
        }
        // SAFETY: the string lives as long as the object that the caller still borrows.
        Ok(unsafe { CStr::from_ptr(raw) }.to_string_lossy().into_owned())
    }
}

/// Declares the owner of one reference to an isl object.
macro_rules! object {
    ($(#[$doc:meta])* $visibility:vis $name:ident, $copy:ident, $free:ident $(, $parse:ident)?) => {
        $(#[$doc])*
        $visibility struct $name {
            pub(super) raw: *mut std::ffi::c_void,
            pub(super) context: $crate::Context,
        }

        unsafe extern "C" {
            fn $copy(object: *mut std::ffi::c_void) -> *mut std::ffi::c_void;
            fn $free(object: *mut std::ffi::c_void) -> *mut std::ffi::c_void;
        }

        impl $name {
            /// A new reference, for a function that takes ownership.
            pub(super) fn share(&self) -> *mut std::ffi::c_void {
                // SAFETY: `raw` is a live object of this type.
                unsafe { $copy(self.raw) }
            }

            $(pub fn parse(context: &$crate::Context, text: &str) -> $crate::Result<Self> {
                use std::ffi::{CString, c_char, c_void};
                unsafe extern "C" {
                    fn $parse(context: *mut c_void, text: *const c_char) -> *mut c_void;
                }
                let function = stringify!($parse);
                let text = CString::new(text).map_err(|_| $crate::Error::Failed(function))?;
                // SAFETY: both arguments outlive the call, which gives a new object or null.
                unsafe { $crate::binding::Given::accept($parse(context.raw(), text.as_ptr()), context, function) }
            })?
        }

        impl Clone for $name {
            fn clone(&self) -> Self {
                Self { raw: self.share(), context: self.context.clone() }
            }
        }

        impl Drop for $name {
            fn drop(&mut self) {
                // SAFETY: this releases the one reference that we own, before the context goes.
                unsafe { $free(self.raw) };
            }
        }

        impl $crate::binding::Given for $name {
            type Raw = *mut std::ffi::c_void;

            unsafe fn accept(
                raw: Self::Raw,
                context: &$crate::Context,
                function: &'static str,
            ) -> $crate::Result<Self> {
                if raw.is_null() { Err(context.failure(function)) } else { Ok(Self { raw, context: context.clone() }) }
            }
        }
    };
}

/// Declares methods as `fn name(MODE self, MODE argument: Type, …) -> Type = isl_function;`, where
/// MODE is `take` or `keep` as in isl's header, `plain` for a number, or `text` for a string that isl copies.
macro_rules! methods {
    ($owner:ident {
        $($(#[$doc:meta])* $visibility:vis fn $name:ident($own:ident self $(, $mode:ident $argument:ident: $type:ty)*)
            -> $result:ty = $function:ident;)*
    }) => {
        impl $owner {
            $($(#[$doc])*
            $visibility fn $name(&self $(, $argument: methods!(@rust $mode $type))*) -> $crate::Result<$result> {
                use $crate::binding::Given;
                unsafe extern "C" {
                    fn $function(this: *mut std::ffi::c_void $(, $argument: methods!(@c $mode $type))*)
                        -> <$result as Given>::Raw;
                }
                $(methods!(@check $mode self $argument);)*
                // SAFETY: the declaration repeats isl's header, and all objects share one context.
                unsafe {
                    let raw = $function(methods!(@pass $own self) $(, methods!(@pass $mode $argument))*);
                    Given::accept(raw, &self.context, stringify!($function))
                }
            })*
        }
    };
    (@rust plain $type:ty) => { $type };
    (@rust $mode:ident $type:ty) => { &$type };
    (@c plain $type:ty) => { $type };
    (@c text $type:ty) => { *const std::ffi::c_char };
    (@c $mode:ident $type:ty) => { *mut std::ffi::c_void };
    (@check plain $this:ident $argument:ident) => {};
    (@check text $this:ident $argument:ident) => {};
    (@check $mode:ident $this:ident $argument:ident) => {
        assert_eq!($this.context.raw(), $argument.context.raw(), "objects of two isl contexts")
    };
    (@pass plain $value:ident) => { $value };
    (@pass text $value:ident) => { $value.as_ptr() };
    (@pass keep $value:ident) => { $value.raw };
    (@pass take $value:ident) => { $value.share() };
}
