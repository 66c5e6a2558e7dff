//! The isl context: its options, its quota and its errors.

use std::ffi::{c_int, c_ulong, c_void};
use std::rc::Rc;

unsafe extern "C" {
    fn isl_ctx_alloc() -> *mut c_void;
    fn isl_ctx_free(context: *mut c_void);
    fn isl_ctx_last_error(context: *mut c_void) -> c_int;
    fn isl_ctx_reset_error(context: *mut c_void);
    fn isl_ctx_reset_operations(context: *mut c_void);
    fn isl_ctx_set_max_operations(context: *mut c_void, operations: c_ulong);
    fn isl_ctx_get_max_operations(context: *mut c_void) -> c_ulong;
    fn isl_val_zero(context: *mut c_void) -> *mut c_void;
    fn isl_val_free(value: *mut c_void) -> *mut c_void;
    fn isl_options_set_on_error(context: *mut c_void, value: c_int) -> c_int;
    fn isl_options_set_ast_build_detect_min_max(context: *mut c_void, value: c_int) -> c_int;
    fn isl_options_set_schedule_max_coefficient(context: *mut c_void, value: c_int) -> c_int;
    fn isl_options_set_schedule_max_constant_term(context: *mut c_void, value: c_int) -> c_int;
    fn isl_options_set_schedule_whole_component(context: *mut c_void, value: c_int) -> c_int;
    fn isl_options_set_schedule_treat_coalescing(context: *mut c_void, value: c_int) -> c_int;
}

const ON_ERROR_CONTINUE: c_int = 1;
const ERROR_QUOTA: c_int = 6;

/// Why isl gave no answer.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    #[error("the solver ran over its budget")]
    Quota,
    #[error("the solver failed in {0}")]
    Failed(&'static str),
}

pub type Result<T> = std::result::Result<T, Error>;

struct Owner(*mut c_void);

impl Drop for Owner {
    fn drop(&mut self) {
        // SAFETY: each isl object holds an `Rc` of this owner, so none is left.
        unsafe { isl_ctx_free(self.0) }
    }
}

#[derive(Clone)]
pub struct Context(Rc<Owner>);

impl Context {
    /// A context that fails every call after `quota` operations, until it is [renewed](Self::renew).
    pub fn new(quota: u64) -> Self {
        // SAFETY: the options are set on a context that was just checked to exist.
        unsafe {
            let raw = isl_ctx_alloc();
            assert!(!raw.is_null(), "out of memory");
            isl_options_set_on_error(raw, ON_ERROR_CONTINUE);
            isl_options_set_ast_build_detect_min_max(raw, 1);
            // Small coefficients keep both the search and the generated bounds cheap.
            isl_options_set_schedule_max_coefficient(raw, 8);
            isl_options_set_schedule_max_constant_term(raw, 16);
            isl_options_set_schedule_whole_component(raw, 1);
            isl_options_set_schedule_treat_coalescing(raw, 0);
            isl_ctx_set_max_operations(raw, quota as c_ulong);
            Self(Rc::new(Owner(raw)))
        }
    }

    /// Starts counting again, toward a new quota.
    pub fn renew(&self, quota: u64) {
        // SAFETY: the context is alive.
        unsafe { isl_ctx_reset_operations(self.raw()) };
        self.set_quota(quota);
    }

    /// Goes on counting toward `quota`, if that is less than the present one.
    pub fn lower_quota(&self, quota: u64) {
        self.set_quota(quota.min(self.quota()));
    }

    /// Lets `work` spend at most `share` of what is left. If it runs over that, the rest remains for others.
    pub(super) fn with_share<T>(&self, share: u64, work: impl FnOnce() -> T) -> T {
        let quota = self.quota();
        // isl does not tell its count, but an allocation fails if that has reached the quota.
        let (mut spent, mut above) = (0, quota);
        while above - spent > 1 {
            let middle = spent.midpoint(above);
            self.set_quota(middle);
            if self.is_over_quota() { spent = middle } else { above = middle }
        }
        self.set_quota(quota.min(spent + share));
        let result = work();
        self.set_quota(quota);
        result
    }

    fn quota(&self) -> u64 {
        // SAFETY: the context is alive.
        unsafe { isl_ctx_get_max_operations(self.raw()) as u64 }
    }

    fn set_quota(&self, quota: u64) {
        // SAFETY: the context is alive. To isl, 0 would mean no limit.
        unsafe { isl_ctx_set_max_operations(self.raw(), quota.max(1) as c_ulong) }
    }

    pub(super) fn raw(&self) -> *mut c_void {
        self.0.0
    }

    /// Explains and clears the failure of `function`.
    pub(super) fn failure(&self, function: &'static str) -> Error {
        // Over quota, the parser reports a syntax error. A fresh allocation tells the truth.
        if self.is_over_quota() { Error::Quota } else { Error::Failed(function) }
    }

    fn is_over_quota(&self) -> bool {
        // SAFETY: the context is alive, and `isl_val_free` accepts null.
        unsafe {
            isl_val_free(isl_val_zero(self.raw()));
            let over_quota = isl_ctx_last_error(self.raw()) == ERROR_QUOTA;
            isl_ctx_reset_error(self.raw());
            over_quota
        }
    }
}
