//! A translation unit, parsed and typed by rucc.

use std::ops::Range;

use rucc_base::Interner;
use rucc_diag::Span;
use rucc_lex::{Convert, Keywords, PpToken, PpTokenKind};
use rucc_sema::{Checker, DeclId, Eval, ExprId, StmtId, Tast};
use rucc_session::Std;
use rucc_target::{TargetInfo, Triple};
use rucc_types::{FloatKind, IntKind, Qualifiers, TypeId, TypeKind, Types};

use super::mentions::Mentions;
use super::{Macros, Preprocessed};
use crate::ir::{Class, Position, Type};

/// Keywords to gcc and to rucc, which glibc declares as typedefs for clang.
const FLOAT_NAMES: [&str; 5] = ["_Float32", "_Float64", "_Float32x", "_Float64x", "_Float128"];

pub struct Unit<'a> {
    pub source: &'a Preprocessed,
    pub(super) tokens: Vec<PpToken>,
    pub(super) names: Interner,
    pub(super) tree: Tast,
    pub(super) types: Types,
    pub(super) mentions: Mentions,
    /// Where rucc could not follow the code.
    pub(super) errors: Vec<u32>,
    target: TargetInfo,
}

/// The tokens of C text, without the one that marks its end.
pub(super) fn tokenize(text: &[u8], macros: &Macros, names: &mut Interner) -> Vec<PpToken> {
    let options = rucc_lex::Options::for_dialect(dialect(macros), true, false);
    let (mut tokens, _) = rucc_lex::tokenize(text, 0, options, names);
    tokens.retain(|token| token.kind != PpTokenKind::Eof);
    tokens
}

fn dialect(macros: &Macros) -> Std {
    match macros.number("__STDC_VERSION__").unwrap_or(0) {
        ..199901 => Std::C89,
        199901..201112 => Std::C99,
        201112..=201710 => Std::C17,
        _ => Std::C23,
    }
}

impl<'a> Unit<'a> {
    pub fn parse(source: &'a Preprocessed) -> Self {
        let macros = &source.macros;
        let (std, gnu) = (dialect(macros), !macros.has("__STRICT_ANSI__"));
        let triple =
            if macros.has("__aarch64__") { "aarch64-unknown-linux-gnu" } else { "x86_64-unknown-linux-gnu" };
        let mut target = TargetInfo::new(triple.parse::<Triple>().expect("rucc knows both triples"));
        target.char_is_signed = !macros.has("__CHAR_UNSIGNED__");

        let mut names = Interner::new();
        let keywords = Keywords::new(&mut names, std, gnu);
        let tokens = tokenize(&source.code(), macros, &mut names);
        let mut input = tokens.clone();
        for name in FLOAT_NAMES.iter().filter(|_| macros.has("__clang__")) {
            let (keyword, identifier) = (names.intern(name), names.intern(&format!("{name}_t")));
            input
                .iter_mut()
                .filter(|token| token.value == Some(keyword))
                .for_each(|token| token.value = Some(identifier));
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
        let errors = diagnostics.iter().filter(|it| it.severity.is_fatal()).map(|it| it.span.lo).collect();
        let mentions = Mentions::collect(&checked.tast);
        Self { source, tokens, names, tree: checked.tast, types: checked.types, mentions, errors, target }
    }

    /// Whether the unit gives this name at file scope a meaning of its own, rather than the library's.
    pub fn defines(&self, name: &str) -> bool {
        let symbol = self.names.find(name);
        self.tree.top_level().iter().any(|&id| {
            let decl = &self.tree[id];
            symbol.is_some() && decl.name == symbol && decl.linkage == rucc_sema::Linkage::Internal
        })
    }

    /// How many tokens come before this offset.
    pub fn token_index(&self, offset: usize) -> usize {
        self.tokens.partition_point(|token| (token.span.lo as usize) < offset)
    }

    pub(super) fn spelling(&self, token: &PpToken) -> &[u8] {
        &self.source.text[bytes(token.span)]
    }

    pub(super) fn name(&self, decl: DeclId) -> String {
        self.tree[decl].name.map_or("", |name| self.names.resolve(name)).into()
    }

    pub(super) fn position(&self, expr: ExprId) -> Position {
        Position(self.tree.expr_span(expr).lo)
    }

    pub(super) fn extent(&self, stmt: StmtId) -> Range<usize> {
        bytes(self.tree.stmt_span(stmt))
    }

    pub(super) fn integer_constant(&self, expr: ExprId) -> Option<i128> {
        Eval::new(&self.tree, &self.types, &self.target, &self.names).strict(true).integer(expr).ok()
    }

    pub(super) fn kind(&self, ty: TypeId) -> TypeKind {
        self.types.kind(self.types.canonical(ty))
    }

    pub(super) fn is_qualified(&self, ty: TypeId, qualifier: Qualifiers) -> bool {
        self.types.object_quals(self.types.canonical(ty)).has(qualifier)
    }

    /// The IR's type for an integer or real floating type.
    pub(super) fn arithmetic(&self, ty: TypeId) -> Option<Type> {
        let float = |bytes, name| Some(Type::new(Class::Float, bytes, name));
        match self.kind(ty) {
            TypeKind::Bool => Some(Type::BOOL),
            TypeKind::Int(kind) => Some(self.integer(kind)),
            TypeKind::Enum(id) => self.arithmetic(self.types.enum_info(id).underlying?),
            TypeKind::Float(FloatKind::Float) => Some(Type::FLOAT),
            TypeKind::Float(FloatKind::Double) => Some(Type::DOUBLE),
            TypeKind::Float(FloatKind::LongDouble) => Some(Type::LONG_DOUBLE),
            TypeKind::Float(FloatKind::Float32) => float(4, "_Float32"),
            TypeKind::Float(FloatKind::Float64) => float(8, "_Float64"),
            TypeKind::Float(FloatKind::Float32x) => float(8, "_Float32x"),
            TypeKind::Float(FloatKind::Float64x) => float(16, "_Float64x"),
            TypeKind::Float(FloatKind::Float128) if self.source.macros.has("__clang__") => {
                float(16, "__float128")
            }
            TypeKind::Float(FloatKind::Float128) => float(16, "_Float128"),
            _ => None,
        }
    }

    fn integer(&self, kind: IntKind) -> Type {
        let bytes = (rucc_types::int_width(kind, &self.target) / 8) as u8;
        let sized = if kind.is_signed(self.target.char_is_signed) {
            Type::signed(bytes)
        } else {
            Type::unsigned(bytes)
        };
        match kind {
            IntKind::Char => Type { name: "char", ..sized },
            IntKind::LongLong => Type { name: "long long", ..sized },
            IntKind::ULongLong => Type { name: "unsigned long long", ..sized },
            _ => sized,
        }
    }
}

pub(super) fn bytes(span: Span) -> Range<usize> {
    span.lo as usize..span.hi as usize
}
