//! The attributes that are known to be harmless, and the search for all others.

use std::ops::Range;

use rucc_lex::PpTokenKind;

use super::Unit;
use super::syntax::is_listed;

/// Those that only make promises, give hints or draw warnings.
const ADVISORY: &str = "access alloc_align alloc_size always_inline artificial assume_aligned availability cold const \
    counted_by deprecated designated_init diagnose_if error fallthrough fd_arg fd_arg_read fd_arg_write flag_enum flatten format \
    format_arg hot leaf likely malloc maybe_unused min_vector_width no_icf no_reorder noclone nodebug nodiscard noescape noinline \
    noipa nonnull nonnull_if_nonzero nonstring noplt noreturn _Noreturn nothrow null_terminated_string_arg pure reproducible \
    returns_nonnull sentinel simd unavailable unlikely unsequenced unused warn_unused_result warning";

/// Those that say when a function runs, how it is entered, or who sees a symbol.
const LINKING: &str = "cdecl common constructor destructor externally_visible no_instrument_function no_stack_protector nocf_check \
    nocommon retain sysv_abi tls_model used visibility";

/// Those that rucc reads, and that translation or the call of a nest then checks for.
const UNDERSTOOD: &str = "aligned cleanup ext_vector_type gnu_inline may_alias mode neon_polyvector_type neon_vector_type packed \
    returns_twice transparent_union vector_size weak";

/// An attribute that is on none of those lists, with its arguments.
pub(super) struct Attribute {
    pub name: String,
    /// The indices of its tokens.
    pub tokens: Range<usize>,
}

impl Unit<'_> {
    /// Searches `__attribute__((…))` and `[[…]]`. rucc drops some attributes, so they are read from the tokens.
    pub(super) fn unknown_attributes(&self) -> Vec<Attribute> {
        let mut found = Vec::new();
        for at in 0..self.tokens.len() {
            let list = match self.word(at) {
                b"__attribute__" | b"__attribute" => at + 2,
                b"[" if self.word(at + 1) == b"[" => at + 1,
                _ => continue,
            };
            for tokens in self.arguments(list) {
                let head = tokens.clone().take_while(|&at| self.word(at) != b"(");
                let names = head.filter(|&at| self.tokens[at].kind == PpTokenKind::Ident);
                let words: Vec<_> = names.map(|at| without_underscores(self.word(at))).collect();
                let is_harmless = match words[..] {
                    [] => true,
                    [name] | ["gnu" | "clang", name] => {
                        [ADVISORY, LINKING, UNDERSTOOD].iter().any(|list| is_listed(list, name))
                    }
                    _ => false,
                };
                found.extend((!is_harmless).then(|| Attribute { name: words.join("::"), tokens }));
            }
        }
        found
    }
}

fn without_underscores(word: &[u8]) -> &str {
    let word = str::from_utf8(word).unwrap_or("?");
    word.strip_prefix("__").map_or(word, |rest| rest.trim_end_matches("__"))
}
