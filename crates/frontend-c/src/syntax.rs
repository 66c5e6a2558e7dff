//! A translation unit, parsed and typed by rucc.

use std::cell::OnceCell;
use std::ops::Range;

use ir::{Position, Reason, Refusal};
use rucc_base::{Interner, Symbol};
use rucc_diag::{Diagnostic, Span};
use rucc_lex::{Convert, Keywords, PpToken, PpTokenKind};
use rucc_sema::{Checker, DeclFlags, DeclId, Eval, ExprId, ExprKind, StmtId, Tast};
use rucc_session::Std;
use rucc_target::{TargetInfo, Triple};
use rucc_types::Types;

use super::index::{Index, Occurrences};
use super::limits::check_statements;
use super::liveness::Searches;
use super::mentions::Mentions;
use super::sites::Parents;
use super::unknown::Unknown;
use super::{Macros, Preprocessed};

/// Keywords to gcc and to rucc, which glibc declares as typedefs for clang.
const FLOAT_NAMES: [&str; 5] = ["_Float32", "_Float64", "_Float32x", "_Float64x", "_Float128"];

/// What rucc calls brackets past [`rucc_parse::MAX_NESTING`].
const TOO_DEEP: &str = "E0402";

pub struct Unit<'a> {
    pub source: &'a Preprocessed,
    pub(super) tokens: Vec<PpToken>,
    pub(super) names: Interner,
    pub(super) tree: Tast,
    pub(super) types: Types,
    pub(super) mentions: Mentions,
    pub(super) searches: Searches,
    pub(super) parents: OnceCell<Parents>,
    pub(super) call_depths: OnceCell<super::frequency::CallDepths>,
    pub(super) unknown: Unknown,
    pub(super) words: Occurrences<Symbol>,
    pub(super) declarations: Index<DeclId>,
    pub(super) expressions: Index<ExprId>,
    pub(super) statements: Index<StmtId>,
    /// Where rucc could not follow the code.
    errors: Index<Refusal>,
    pub(super) target: TargetInfo,
    pub(super) dialect: Dialect,
}

/// What the flags say about the language, and the macros may not.
#[derive(Debug, Clone, Copy, Default)]
pub struct Dialect {
    /// Whether `#pragma omp` lines take effect.
    pub has_openmp: bool,
    /// Under `-frounding-math`.
    pub has_dynamic_rounding: bool,
}

/// The tokens of C text, without the one that marks its end.
pub(super) fn tokenize(text: &[u8], macros: &Macros, names: &mut Interner) -> Vec<PpToken> {
    let options = rucc_lex::Options::for_dialect(standard(macros), true, false);
    let (mut tokens, _) = rucc_lex::tokenize(text, 0, options, names);
    tokens.retain(|token| token.kind != PpTokenKind::Eof);
    tokens
}

fn standard(macros: &Macros) -> Std {
    match macros.number("__STDC_VERSION__").unwrap_or(0) {
        ..199901 => Std::C89,
        199901..201112 => Std::C99,
        201112..=201710 => Std::C17,
        _ => Std::C23,
    }
}

impl<'a> Unit<'a> {
    pub fn parse(source: &'a Preprocessed, dialect: Dialect) -> Result<Self, Refusal> {
        let macros = &source.predefined;
        let (std, gnu) = (standard(macros), !macros.has("__STRICT_ANSI__"));
        let triple =
            if macros.has("__aarch64__") { "aarch64-unknown-linux-gnu" } else { "x86_64-unknown-linux-gnu" };
        let mut target = TargetInfo::new(triple.parse::<Triple>().expect("rucc knows both triples"));
        target.char_is_signed = !macros.has("__CHAR_UNSIGNED__");

        let mut names = Interner::new();
        let keywords = Keywords::new(&mut names, std, gnu);
        let tokens = tokenize(&source.code(), macros, &mut names);
        check_statements(&tokens, &source.text)?;
        let mut input = tokens.clone();
        for name in FLOAT_NAMES.iter().filter(|_| macros.has("__clang__")) {
            let (keyword, identifier) = (names.intern(name), names.intern(&format!("{name}_t")));
            for token in input.iter_mut().filter(|token| token.value == Some(keyword)) {
                token.value = Some(identifier);
            }
        }
        let convert =
            Convert { keywords: &keywords, interner: &names, target: &target, std, gnu, pedantic: false };
        let (converted, mut diagnostics) = rucc_lex::convert(&input, &convert);
        let type_names: Vec<_> =
            target.type_names().iter().filter_map(|(name, _)| names.find(name)).collect();
        let syntax = rucc_parse::Context::new(&names, std);
        let parsed = rucc_parse::parse(
            &converted,
            rucc_parse::Context { gnu, error_limit: 0, type_names: &type_names, ..syntax },
        );
        let semantics = rucc_sema::Context::new(&names, &target, std);
        let mut checker = Checker::new(
            &parsed.ast,
            rucc_sema::Context { gnu, permissive: true, error_limit: 0, ..semantics },
        );
        checker.check_unit();
        let checked = checker.finish();

        diagnostics.extend(parsed.diagnostics.into_iter().chain(checked.diagnostics));
        let errors = diagnostics.iter().filter(|diagnostic| diagnostic.severity.is_fatal());
        let (counts, tree) = (checked.tast.counts(), checked.tast);
        let unit = Self {
            source,
            unknown: Unknown::default(),
            mentions: Mentions::collect(&tree),
            searches: Searches::default(),
            parents: OnceCell::new(),
            call_depths: OnceCell::new(),
            words: tokens.iter().filter_map(|token| Some((token.value?, token.span.lo as usize))).collect(),
            declarations: index(counts.decls, DeclId::from_usize, |decl| tree.decl_span(decl)),
            expressions: index(counts.exprs, ExprId::from_usize, |expr| tree.expr_span(expr)),
            statements: index(counts.stmts, StmtId::from_usize, |stmt| tree.stmt_span(stmt)),
            errors: errors.map(|error| (error.span.lo as usize, refusal(error))).collect(),
            tokens,
            names,
            tree,
            types: checked.types,
            target,
            dialect,
        };
        Ok(Self { unknown: Unknown::find(&unit, &parsed.ast), ..unit })
    }

    /// Refuses a stretch of code that rucc could not follow.
    pub(super) fn check_readable(&self, span: Range<usize>) -> Result<(), Refusal> {
        self.errors.within(span).next().cloned().map_or(Ok(()), Err)
    }

    /// Whether the unit gives this name at file scope a meaning of its own, rather than the library's.
    pub fn defines(&self, name: &str) -> bool {
        self.at_file_scope(name).any(|id| self.tree[id].linkage == rucc_sema::Linkage::Internal)
    }

    /// Whether the body of the function with this name is in the unit.
    pub fn has_function(&self, name: &str) -> bool {
        self.at_file_scope(name).any(|id| self.tree[id].body.is_some())
    }

    fn at_file_scope(&self, name: &str) -> impl Iterator<Item = DeclId> {
        let (symbol, all) = (self.names.find(name), self.tree.top_level().iter().copied());
        all.filter(move |&id| symbol.is_some() && self.tree[id].name == symbol)
    }

    /// How many tokens come before this offset.
    pub fn token_index(&self, offset: usize) -> usize {
        self.tokens.partition_point(|token| (token.span.lo as usize) < offset)
    }

    /// The indices of the tokens in a stretch of text.
    pub(super) fn tokens_in(&self, span: Range<usize>) -> Range<usize> {
        self.token_index(span.start)..self.token_index(span.end)
    }

    pub(super) fn spelling(&self, token: &PpToken) -> &[u8] {
        &self.source.text[bytes(token.span)]
    }

    /// The spelling of the token with this index, or nothing past the last.
    pub(super) fn word(&self, at: usize) -> &[u8] {
        self.tokens.get(at).map_or(b"", |token| self.spelling(token))
    }

    /// The indices of the tokens between the commas in the bracket that opens at a token.
    pub(super) fn arguments(&self, open: usize) -> Vec<Range<usize>> {
        let (mut found, mut start, mut depth) = (Vec::new(), open + 1, 0);
        for at in open..self.tokens.len() {
            let word = self.word(at);
            depth +=
                i32::from(matches!(word, b"(" | b"[" | b"{")) - i32::from(matches!(word, b")" | b"]" | b"}"));
            if at > open && (depth == 0 || depth == 1 && word == b",") {
                found.push(std::mem::replace(&mut start, at + 1)..at);
            }
            if depth <= 0 {
                break;
            }
        }
        found
    }

    /// The stretch of text from the first of some tokens to the last.
    pub(super) fn bytes_of(&self, tokens: Range<usize>) -> Range<usize> {
        let (first, last) = (self.tokens[tokens.clone()].first(), self.tokens[tokens].last());
        first.zip(last).map_or(0..0, |(first, last)| first.span.lo as usize..last.span.hi as usize)
    }

    pub(super) fn body_of(&self, function: DeclId) -> Option<Range<usize>> {
        self.tree[function].body.map(|body| self.extent(body))
    }

    pub(super) fn name(&self, decl: DeclId) -> String {
        self.tree[decl].name.map_or("", |name| self.names.resolve(name)).into()
    }

    pub(super) fn position(&self, expr: ExprId) -> Position {
        Position(self.tree.expr_span(expr).lo)
    }

    pub(super) fn start(&self, stmt: StmtId) -> Position {
        Position(self.tree.stmt_span(stmt).lo)
    }

    pub(super) fn declared_at(&self, decl: DeclId) -> Position {
        Position(self.tree.decl_span(decl).lo)
    }

    pub(super) fn is_declared_in(&self, decl: DeclId, span: &Range<usize>) -> bool {
        span.contains(&(self.declared_at(decl).0 as usize))
    }

    pub(super) fn is_in_system_header(&self, offset: usize) -> bool {
        self.source.line(Position(offset as u32)).in_system_header
    }

    pub(super) fn parameters(&self, function: DeclId) -> &[DeclId] {
        &self.tree[self.tree[function].params]
    }

    /// The expression without the implicit conversions around it.
    pub(super) fn unconverted(&self, expr: ExprId) -> ExprId {
        if let ExprKind::Convert { operand, .. } = self.tree[expr].kind {
            self.unconverted(operand)
        } else {
            expr
        }
    }

    /// What the expression names, if it is no more than a name.
    pub(super) fn variable(&self, expr: ExprId) -> Option<DeclId> {
        if let ExprKind::Decl(decl) = self.tree[expr].kind { Some(decl) } else { None }
    }

    /// Whether an expression in the span names a variable or a function.
    pub(super) fn names_anything(&self, span: Range<usize>) -> bool {
        self.expressions.within(span).any(|&expr| self.variable(expr).is_some())
    }

    pub(super) fn extent(&self, stmt: StmtId) -> Range<usize> {
        bytes(self.tree.stmt_span(stmt))
    }

    pub(super) fn has_word(&self, stmt: StmtId, words: &[&str]) -> bool {
        let mut symbols = words.iter().filter_map(|word| self.names.find(word));
        symbols.any(|symbol| self.words.has(symbol, self.extent(stmt)))
    }

    pub(super) fn integer_constant(&self, expr: ExprId) -> Option<i128> {
        Eval::new(&self.tree, &self.types, &self.target, &self.names).strict(true).integer(expr).ok()
    }

    /// rucc's tree does not keep the keyword, so look back through the declaration for it.
    pub(super) fn is_register(&self, decl: DeclId) -> bool {
        let before = &self.tokens[..self.token_index(self.tree.decl_span(decl).hi as usize)];
        let words = before.iter().rev().skip(1).map(|token| self.spelling(token));
        words.take_while(|word| !matches!(*word, b";" | b"{" | b"}")).any(|word| word == b"register")
    }

    /// Whether the linker may put another definition in its place.
    pub(super) fn is_replaceable(&self, decl: DeclId) -> bool {
        let (declared, macros) = (&self.tree[decl], &self.source.predefined);
        let exported = declared.linkage == rucc_sema::Linkage::External
            && !declared.flags.contains(DeclFlags::DECLARED_INLINE);
        declared.flags.contains(DeclFlags::WEAK)
            || exported && macros.has("__PIC__") && !macros.has("__PIE__")
    }
}

fn index<Id: Copy>(count: usize, id: fn(usize) -> Id, span: impl Fn(Id) -> Span) -> Index<Id> {
    (0..count).map(id).map(|id| (span(id).lo as usize, id)).collect()
}

fn refusal(error: &Diagnostic) -> Refusal {
    let too_deep = Reason::TooLarge { what: "brackets inside one another", limit: rucc_parse::MAX_NESTING };
    if error.code == Some(TOO_DEEP) { too_deep } else { Reason::Unreadable }.at(Position(error.span.lo))
}

/// Whether `word` is among those of a list with spaces between them.
pub(super) fn is_listed(list: &str, word: impl AsRef<[u8]>) -> bool {
    list.split(' ').any(|listed| listed.as_bytes() == word.as_ref())
}

/// The identifiers and numbers in a text.
pub(super) fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|letter: char| !letter.is_alphanumeric() && letter != '_').filter(|word| !word.is_empty())
}

pub(super) fn bytes(span: Span) -> Range<usize> {
    span.lo as usize..span.hi as usize
}
