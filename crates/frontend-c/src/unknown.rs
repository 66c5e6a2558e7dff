//! Finds the functions, variables and types that an unknown attribute or pragma affects, so that they are left alone.
//!
//! An unknown attribute or pragma affects what it is declared with. A type or constant that it affects passes that on to
//! whatever is declared in its terms. A loop that names any of these stays as it was written.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::ops::Range;

use ir::{Position, Reason, Refusal};
use rucc_ast::{Ast, Decl, DeclSpecsId, Derived, InitDeclarator, Member, Quals, TypeSpec};
use rucc_base::Symbol;
use rucc_sema::{DeclFlags, DeclId, DeclKind};

use super::Unit;
use super::attributes::Attribute;
use super::pragma_scopes::{Scope, Subject};
use super::syntax::bytes;

const EVERYWHERE: Range<usize> = 0..usize::MAX;

/// Through these, the type of a variable becomes part of a declaration.
const OF_TYPES: &str = "sizeof typeof __typeof __typeof__ typeof_unqual __typeof_unqual__ _Alignof alignof __alignof __alignof__ \
    __auto_type auto";

#[derive(Default)]
pub(super) struct Unknown {
    /// By offset, the tokens that are unknown, or that name something affected.
    tokens: BTreeMap<usize, Reason>,
    /// The functions that are compiled otherwise than the rest of the file.
    functions: HashMap<Symbol, Reason>,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Kind {
    Tag,
    /// A typedef or an enumerator.
    Definition,
    Object,
    Function,
}

/// The part of a declaration that says what some names are.
struct Declaration {
    span: Range<usize>,
    names: Vec<(Symbol, Kind)>,
    /// The function that it is local to, or everywhere.
    scope: Range<usize>,
}

struct Finder<'a> {
    unit: &'a Unit<'a>,
    ast: &'a Ast,
    /// In the order of the text.
    declarations: Vec<Declaration>,
    /// The declarators that have a label in assembly.
    labelled: Vec<Range<usize>>,
    found: Unknown,
    affected: HashSet<(Symbol, Kind, Range<usize>)>,
    /// The names whose uses are yet to be marked.
    pending: Vec<(Symbol, Kind, Range<usize>, Reason)>,
}

impl Unknown {
    pub fn find(unit: &Unit, ast: &Ast) -> Self {
        let (found, affected) = (Self::default(), HashSet::new());
        let mut finder =
            Finder { unit, ast, declarations: vec![], labelled: vec![], found, affected, pending: vec![] };
        (0..ast.counts().decls).for_each(|nth| finder.add_declaration(rucc_ast::DeclId::from_usize(nth)));
        finder.declarations.sort_by_key(|declaration| declaration.span.start);
        finder.note_attributes();
        unit.source.pragma_scopes(unit.dialect.has_openmp).iter().for_each(|scope| finder.note_pragma(scope));
        for span in &unit.source.raw_strings {
            finder.note_token(span.start, &Reason::Unsupported("a raw string"), true);
        }
        for (offset, what) in unit.disputed() {
            finder.note_token(offset, &Reason::Unsupported(what), true);
        }
        finder.note_weak_variables();
        finder.note_uses();
        finder.note_callees();
        finder.found
    }
}

impl Finder<'_> {
    fn add_declaration(&mut self, id: rucc_ast::DeclId) {
        let (ast, span) = (self.ast, bytes(self.ast.decl_span(id)));
        let outermost = self.top_level_at(span.start).filter(|&outer| outer != id);
        let scope = outermost.map_or(EVERYWHERE, |outer| bytes(ast.decl_span(outer)));
        let (specs, parts) = match ast[id] {
            Decl::Var { specs, declarators } => {
                let declarators = ast[declarators].iter();
                self.labelled.extend(
                    declarators.clone().filter(|init| init.asm_label.is_some()).map(|init| bytes(init.span)),
                );
                (specs, declarators.map(|init| (init.declarator, self.defining_span(specs, init))).collect())
            }
            Decl::Function { specs, declarator, .. } => {
                if let Some(&Derived::Function { params, .. }) = ast[ast[declarator].derived].first() {
                    for parameter in &ast[params] {
                        let names = Vec::from_iter(ast[parameter.declarator].name.zip(Some(Kind::Object)));
                        let (span, scope) = (bytes(parameter.span), span.clone());
                        self.declarations.push(Declaration { span, names, scope });
                    }
                }
                (specs, vec![(declarator, bytes(ast[declarator].name_span))])
            }
            _ => return,
        };
        let mut all = Vec::new();
        self.defined_by(specs, &mut all);
        for (declarator, span) in parts {
            let kind = match ast[ast[declarator].derived].first() {
                _ if ast[specs].is_typedef() => Kind::Definition,
                Some(Derived::Function { .. }) => Kind::Function,
                _ => Kind::Object,
            };
            let names = Vec::from_iter(ast[declarator].name.map(|name| (name, kind)));
            all.extend(names.clone());
            self.declarations.push(Declaration { span, names, scope: scope.clone() });
        }
        self.declarations.push(Declaration { span: bytes(ast[specs].span), names: all, scope });
    }

    /// The declarator, with its initializer if that may decide the type or give a value that translation builds in.
    fn defining_span(&self, specs: DeclSpecsId, init: &InitDeclarator) -> Range<usize> {
        let (specs, declarator) = (&self.ast[specs], &self.ast[init.declarator]);
        let counts = match self.ast[declarator.derived].first() {
            None => specs.quals.has(Quals::CONST) || specs.constexpr || specs.deduces().is_some(),
            first => matches!(first, Some(Derived::Array { .. })),
        };
        bytes(if counts { init.span } else { declarator.span })
    }

    /// The tags and enumerators, at any depth.
    fn defined_by(&self, specs: DeclSpecsId, names: &mut Vec<(Symbol, Kind)>) {
        match self.ast[specs].ty {
            TypeSpec::Record { tag, fields: Some(fields), .. } => {
                names.extend(tag.map(|tag| (tag, Kind::Tag)));
                for member in &self.ast[fields] {
                    if let Member::Field(field) = member {
                        self.defined_by(field.specs, names);
                    }
                }
            }
            TypeSpec::Enum { tag, enumerators: Some(list), .. } => {
                names.extend(tag.map(|tag| (tag, Kind::Tag)));
                names.extend(self.ast[list].iter().map(|enumerator| (enumerator.name, Kind::Definition)));
            }
            _ => {}
        }
    }

    /// The declaration or definition at file scope that holds the offset, or else the next one.
    fn top_level_at(&self, offset: usize) -> Option<rucc_ast::DeclId> {
        let all = self.ast.top_level();
        all.get(all.partition_point(|&id| self.ast.decl_span(id).hi as usize <= offset)).copied()
    }

    fn declarations_in(&self, span: Range<usize>) -> Range<usize> {
        let [start, end] = [span.start, span.end]
            .map(|at| self.declarations.partition_point(|declaration| declaration.span.start < at));
        start..end
    }

    fn declaration_at(&self, offset: usize) -> Option<usize> {
        self.declarations_in(0..offset + 1)
            .last()
            .filter(|&nth| self.declarations[nth].span.contains(&offset))
    }

    fn note_attributes(&mut self) {
        let unit = self.unit;
        for Attribute { name, tokens } in unit.unknown_attributes() {
            let (span, is_alias) = (unit.bytes_of(tokens), name == "alias" || name == "weakref");
            self.note_marking(span, &Reason::Attribute(name), is_alias);
        }
        for declarator in std::mem::take(&mut self.labelled) {
            let keyword = unit
                .tokens_in(declarator)
                .find(|&at| matches!(unit.word(at), b"asm" | b"__asm" | b"__asm__"));
            for label in keyword.map(|at| unit.arguments(at + 1)).unwrap_or_default() {
                self.note_marking(unit.bytes_of(label), &Reason::Unsupported("a name in assembly"), true);
            }
        }
    }

    /// An attribute or a label affects the declaration that it stands in, or else all that is declared beside it.
    /// One that `is_alias` also affects what its string names.
    fn note_marking(&mut self, span: Range<usize>, reason: &Reason, is_alias: bool) {
        self.found.tokens.insert(span.start, reason.clone());
        let own = self.declaration_at(span.start).map(|nth| nth..nth + 1);
        own.unwrap_or_else(|| self.declarations_beside(span.start))
            .for_each(|nth| self.affect(nth, reason, true));
        if is_alias {
            let text = String::from_utf8_lossy(&self.unit.source.text[span]);
            self.affect_names(text.trim_start_matches(|letter| letter != '"'), reason);
        }
    }

    /// A weak variable may have no definition, and then cannot be read ahead of the test that guards it.
    fn note_weak_variables(&mut self) {
        let tree = &self.unit.tree;
        let all = (0..tree.counts().decls).map(|nth| &tree[DeclId::from_usize(nth)]);
        let weak = all.filter(|decl| decl.kind != DeclKind::Function && decl.flags.contains(DeclFlags::WEAK));
        let reason = Reason::Attribute("weak".into());
        self.pending
            .extend(weak.filter_map(|decl| Some((decl.name?, Kind::Object, EVERYWHERE, reason.clone()))));
    }

    /// The span of the definition whose body holds the offset.
    fn function_at(&self, offset: usize) -> Option<Range<usize>> {
        let id = self.top_level_at(offset)?;
        let Decl::Function { body, .. } = self.ast[id] else { return None };
        bytes(self.ast.stmt_span(body)).contains(&offset).then(|| bytes(self.ast.decl_span(id)))
    }

    fn declarations_beside(&self, offset: usize) -> Range<usize> {
        match self.top_level_at(offset) {
            // An attribute that stands alone may apply to all that follows.
            Some(id) if matches!(self.ast[id], Decl::Attributes(_)) => {
                self.declarations_in(offset..usize::MAX)
            }
            id => self.declarations_in(id.map(|id| bytes(self.ast.decl_span(id))).unwrap_or_default()),
        }
    }

    fn note_pragma(&mut self, &Scope { subject, pragma, end }: &Scope) {
        let (unit, reason, start) = (self.unit, Reason::Pragma(pragma.text.clone()), pragma.line.span.start);
        let span = start..end.map_or(usize::MAX, |end| end.line.span.start);
        match subject {
            Subject::Names => self.affect_names(&pragma.text, &reason),
            Subject::Layout => {
                // A struct is laid out at its closing brace, so one that holds the pragma is affected too.
                self.note_token(start, &reason, true);
                for at in unit.tokens_in(span) {
                    let defines = unit.word(at + 2) == b"{"
                        || matches!(unit.word(at + 1), b"{" | b"[" | b"__attribute__");
                    if matches!(unit.word(at), b"struct" | b"union") && defines {
                        self.note_token(unit.tokens[at].span.lo as usize, &reason, true);
                    }
                }
            }
            Subject::Options | Subject::Code => {
                let span = match self.function_at(start) {
                    Some(function) if end.is_none() && subject == Subject::Code => function,
                    function => function.map_or(span.start, |function| function.start)..span.end,
                };
                let names = self.declarations_in(span).flat_map(|nth| &self.declarations[nth].names);
                let functions = names
                    .filter(|(_, kind)| *kind == Kind::Function)
                    .map(|(name, _)| (*name, reason.clone()));
                self.found.functions.extend(functions);
            }
        }
    }

    /// Marks a token, and what it helps to declare if it `defines` a type or a constant.
    fn note_token(&mut self, offset: usize, reason: &Reason, defines: bool) {
        self.found.tokens.entry(offset).or_insert_with(|| reason.clone());
        let Some(nth) = self.declaration_at(offset) else { return };
        let (unit, span) = (self.unit, &self.declarations[nth].span);
        let mut keywords = OF_TYPES.split(' ').filter_map(|word| unit.names.find(word));
        if defines || keywords.any(|keyword| unit.words.has(keyword, span.clone())) {
            self.affect(nth, reason, false);
        }
    }

    /// A function is compiled differently only if it is marked `directly`, not if it merely takes or returns such a
    /// type.
    fn affect(&mut self, nth: usize, reason: &Reason, directly: bool) {
        let Declaration { names, scope, .. } = &self.declarations[nth];
        for &(name, kind) in names {
            if directly && kind == Kind::Function {
                self.found.functions.insert(name, reason.clone());
            }
            if self.affected.insert((name, kind, scope.clone())) {
                self.pending.push((name, kind, scope.clone(), reason.clone()));
            }
        }
    }

    /// Every variable or function whose name is a word of the text.
    fn affect_names(&mut self, text: &str, reason: &Reason) {
        let names = super::syntax::words(text).filter_map(|word| self.unit.names.find(word));
        self.pending.extend(names.map(|name| (name, Kind::Object, EVERYWHERE, reason.clone())));
    }

    fn note_uses(&mut self) {
        let unit = self.unit;
        while let Some((name, kind, scope, reason)) = self.pending.pop() {
            for offset in unit.words.within(name, scope) {
                let before = unit.token_index(offset).checked_sub(1).map_or(&b""[..], |at| unit.word(at));
                let is_tag = matches!(before, b"struct" | b"union" | b"enum");
                if is_tag == (kind == Kind::Tag) && !matches!(before, b"." | b"->") {
                    self.note_token(offset, &reason, matches!(kind, Kind::Tag | Kind::Definition));
                }
            }
        }
    }

    /// The host may inline a function into one with options of its own. Our code would then stay behind, without those.
    fn note_callees(&mut self) {
        let unit = self.unit;
        let defined: HashMap<_, _> = unit
            .definitions_of_functions()
            .filter_map(|(decl, _)| Some((unit.tree[decl].name?, decl)))
            .collect();
        let has_options = |reason: &Reason| match reason {
            Reason::Attribute(name) => ["target", "target_clones", "optimize"].contains(&name.as_str()),
            _ => matches!(reason, Reason::Pragma(_)),
        };
        let mut callers: Vec<_> =
            self.found.functions.iter().filter_map(|(&name, why)| has_options(why).then_some(name)).collect();
        callers.sort_by_key(|name| defined.get(name).copied());
        while let Some(caller) = callers.pop() {
            let Some(body) = defined.get(&caller).and_then(|&decl| unit.body_of(decl)) else { continue };
            for name in unit.tokens[unit.tokens_in(body)].iter().filter_map(|token| token.value) {
                let may_be_inlined = defined
                    .get(&name)
                    .is_some_and(|&decl| !unit.tree[decl].flags.contains(DeclFlags::NOINLINE));
                if may_be_inlined && !self.found.functions.contains_key(&name) {
                    self.found.functions.insert(name, Reason::InlinedInto(unit.names.resolve(caller).into()));
                    callers.push(name);
                }
            }
        }
    }
}

impl Unit<'_> {
    /// Refuses code that holds something unknown, or names what that affects.
    pub(super) fn check_understood(&self, span: Range<usize>) -> Result<(), Refusal> {
        let first = self.unknown.tokens.range(span).next();
        first.map_or(Ok(()), |(&offset, reason)| Err(reason.clone().at(Position(offset as u32))))
    }

    /// Why the function is not compiled like the rest of the file, if it is not.
    pub(super) fn peculiarity(&self, function: DeclId) -> Option<&Reason> {
        self.unknown.functions.get(&self.tree[function].name?)
    }
}
