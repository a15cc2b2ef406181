//! Compiles a template with minijinja, and then rewrites its instructions. Each one that writes,
//! joins or cuts text becomes a call to a hook that traces the text. So do the few in which
//! minijinja differs from Python.

use minijinja::machinery::{CodeGenerator, Instruction, Instructions, parse, tokenize};
use minijinja::value::{Kwargs, Tuple, ValueKind};
use minijinja::{Error, Value};

use super::hooks::{Hook, TRACER_VARIABLE};
use super::methods::may_be_method;
use super::nesting::Chains;
use super::printing::{entries, is_dict};
use super::source::{PILED, syntax};
use super::tracer::Strings;
use crate::chat::traced::Author;

const NAME: &str = "the chat template";

/// The most terms that one call joins.
const MAX_CHAIN: u16 = 256;

/// Compiles `source`, and adds its strings to `literals`.
pub(super) fn compile<'s>(
    source: &'s str,
    literals: &mut Strings,
) -> Result<Instructions<'s>, Error> {
    let mut chains = Chains::default();
    tokenize(source, false, syntax()?).try_for_each(|token| chains.count(&token?.0))?;
    let mut generator = CodeGenerator::new(NAME, source);
    generator.compile_stmt(&parse(source, NAME, syntax()?)?);
    let (original, _) = generator.finish();
    let mut old = Vec::from_iter((0..).map_while(|at| original.get(at).cloned()));
    let mut is_target = vec![false; old.len() + 1];
    let mut starts_macro = is_target.clone();
    for instruction in &mut old {
        let is_macro = matches!(instruction, Instruction::BuildMacro(..));
        if let Some(&mut target) = target_of(instruction) {
            is_target[target as usize] = true;
            starts_macro[target as usize] |= is_macro;
        }
    }

    let piled = Vec::from_iter(old.iter().filter_map(|instruction| match instruction {
        Instruction::GetAttr(name) => name.strip_suffix(PILED),
        _ => None,
    }));
    let mut rewriter = Rewriter { new: Vec::new(), block_start: 0, line: 1, literals, piled };
    rewriter.push(Instruction::Lookup(TRACER_VARIABLE));
    rewriter.run(Hook::Start, 1);
    let mut new_place = Vec::with_capacity(old.len() + 1);
    for (at, mut instruction) in old.into_iter().enumerate() {
        rewriter.line = original.get_line(at as u32).unwrap_or(0) as u16;
        new_place.push(rewriter.new.len() as u32);
        if is_target[at] || target_of(&mut instruction).is_some() {
            rewriter.block_start = rewriter.new.len();
        }
        if starts_macro[at] {
            rewriter.run(Hook::Poll, 0);
            rewriter.run(Hook::Begin, 0);
        }
        let is_tested = matches!(
            original.get(at as u32 + 1),
            Some(Instruction::JumpIfFalse(_) | Instruction::Not)
        );
        let needs_joining = rewriter.may_give_pile(&instruction) && !is_tested;
        rewriter.rewrite(instruction);
        if needs_joining {
            rewriter.call(Hook::Joined, 1);
        }
    }
    new_place.push(rewriter.new.len() as u32);

    let mut rewritten = Instructions::new(NAME, source);
    for (mut instruction, line) in rewriter.new {
        if let Some(target) = target_of(&mut instruction) {
            *target = new_place[*target as usize];
        }
        rewritten.add_with_line(instruction, line);
    }
    Ok(rewritten)
}

fn target_of<'a>(instruction: &'a mut Instruction<'_>) -> Option<&'a mut u32> {
    use Instruction::*;
    match instruction {
        Jump(target)
        | JumpIfFalse(target)
        | JumpIfFalseOrPop(target)
        | JumpIfTrueOrPop(target)
        | Iterate(target)
        | BuildMacro(_, target, _) => Some(target),
        _ => None,
    }
}

struct Rewriter<'s, 'a> {
    /// Each instruction, with its line in the source.
    new: Vec<(Instruction<'s>, u16)>,
    /// No jump leads to or from the instructions after this one, so they may be moved.
    block_start: usize,
    line: u16,
    literals: &'a mut Strings,
    /// The attributes that may hold a [pile](super::piles).
    piled: Vec<&'s str>,
}

impl<'s> Rewriter<'s, '_> {
    fn may_give_pile(&self, instruction: &Instruction<'_>) -> bool {
        match instruction {
            Instruction::GetAttr(name) => self.piled.contains(name),
            Instruction::GetItem => !self.piled.is_empty(),
            _ => false,
        }
    }

    fn push(&mut self, instruction: Instruction<'s>) {
        self.new.push((instruction, self.line));
    }

    /// Replaces the top `arguments` values of the stack with the result of `hook`.
    fn call(&mut self, hook: Hook, arguments: u16) {
        self.push(Instruction::ApplyFilter(hook.name(), Some(arguments), hook.cache_slot()));
    }

    /// Like [`Self::call`], but drops the result.
    fn run(&mut self, hook: Hook, arguments: u16) {
        self.call(hook, arguments);
        self.push(Instruction::DiscardTop);
    }

    fn rewrite(&mut self, instruction: Instruction<'s>) {
        use Instruction::*;
        match instruction {
            LoadConst(value) => {
                let value = self.traced(&value);
                self.push(LoadConst(value));
            }
            EmitRaw(text) => {
                self.rewrite(LoadConst(text.into()));
                self.run(Hook::Emit, 1);
            }
            Emit => match self.take_call(Hook::Sum, 0) {
                Some(terms) => self.run(Hook::EmitSum, terms),
                None => {
                    let terms = self.take_call(Hook::Concatenate, 0);
                    self.run(Hook::Emit, terms.unwrap_or(1));
                }
            },
            Add => self.extend_chain(Hook::Sum),
            StringConcat => self.extend_chain(Hook::Concatenate),
            Slice => self.call(Hook::Slice, 4),
            In => self.call(Hook::Contains, 2),
            Lt => self.call(Hook::Less, 2),
            Lte => self.call(Hook::LessOrEqual, 2),
            Gt => self.call(Hook::Greater, 2),
            Gte => self.call(Hook::GreaterOrEqual, 2),
            GetAttr(name) if name.ends_with(PILED) => {
                self.push(GetAttr(&name[..name.len() - PILED.len()]));
                self.call(Hook::Pile, 1);
            }
            GetAttr(name) if may_be_method(name) => {
                self.push(LoadConst(name.into()));
                self.call(Hook::Attribute, 2);
            }
            GetItem => match self.take_name() {
                Some(name) => {
                    self.push(LoadConst(name));
                    self.call(Hook::Item, 2);
                }
                None => self.push(GetItem),
            },
            PushLoop(_) => {
                self.call(Hook::Iterable, 1);
                self.push(instruction);
            }
            Iterate(_) => {
                self.push(instruction);
                self.run(Hook::Poll, 0);
            }
            BuildList(Some(_)) | BuildTuple(_) | BuildMap(_) | Mul => {
                self.push(instruction);
                self.call(Hook::Built, 1);
            }
            SetAttr(_) => {
                self.push(Swap);
                self.call(Hook::Storable, 1);
                self.push(Swap);
                self.push(instruction);
            }
            BeginCapture(_) => self.run(Hook::Begin, 0),
            EndCapture => self.call(Hook::End, 0),
            // A recursive loop returns what it wrote.
            CallFunction("loop", _) => {
                self.run(Hook::Begin, 0);
                self.push(instruction);
                self.push(DiscardTop);
                self.call(Hook::End, 0);
            }
            CallFunction(..) | CallObject(_) | CallMethod(..) => {
                self.push(instruction);
                self.call(Hook::Receive, 1);
            }
            Return => {
                self.run(Hook::Return, 0);
                self.push(Return);
            }
            PushAutoEscape => self.run(Hook::Unsupported, 1),
            ApplyFilter(name, arguments, slot) => {
                self.push(ApplyFilter(name, arguments, Hook::slot_for_filter(slot)))
            }
            other => self.push(other),
        }
    }

    /// A constant, with each string in it recorded as the template's own.
    fn traced(&mut self, value: &Value) -> Value {
        let mut items =
            || Vec::from_iter(value.try_iter().into_iter().flatten().map(|v| self.traced(&v)));
        match value.kind() {
            ValueKind::Seq if value.downcast_object_ref::<Tuple>().is_some() => {
                Tuple::from(items()).into()
            }
            ValueKind::Seq => items().into(),
            ValueKind::String => {
                self.literals.add(value.as_str().unwrap_or_default(), Author::Template)
            }
            _ if value.is_kwargs() => Kwargs::from_iter(
                entries(value).map(|(name, v)| (name.to_string(), self.traced(&v))),
            )
            .into(),
            _ if is_dict(value) => Value::from_pairs(
                entries(value).map(|(key, v)| (self.traced(&key), self.traced(&v))),
            ),
            _ => value.clone(),
        }
    }

    /// Removes the last instruction if it loads a name that a method may have, and returns the name.
    fn take_name(&mut self) -> Option<Value> {
        let (Instruction::LoadConst(name), _) = self.new[self.block_start..].last()? else {
            return None;
        };
        let name = name.as_str().is_some_and(may_be_method).then(|| name.clone())?;
        self.new.pop();
        Some(name)
    }

    /// Makes one call of `a + b + c`, so that `a + b` is never built.
    fn extend_chain(&mut self, hook: Hook) {
        let earlier = self.len_of_last_operand().and_then(|len| self.take_call(hook, len));
        self.call(hook, earlier.unwrap_or(1) + 1);
    }

    /// Removes the call of `hook` that is followed by `after` instructions, if there is one. Its
    /// arguments stay on the stack, and their number is returned.
    fn take_call(&mut self, hook: Hook, after: usize) -> Option<u16> {
        let at = self.new.len().checked_sub(after + 1).filter(|&at| at >= self.block_start)?;
        match self.new[at].0 {
            Instruction::ApplyFilter(name, Some(arguments @ ..MAX_CHAIN), _)
                if name == hook.name() =>
            {
                self.new.remove(at);
                Some(arguments)
            }
            _ => None,
        }
    }

    /// How many instructions compute the value on top of the stack, if they are all simple.
    fn len_of_last_operand(&self) -> Option<usize> {
        use Instruction::*;
        let mut values_missing = 1;
        for (len, (instruction, _)) in (1..).zip(self.new[self.block_start..].iter().rev()) {
            // Each of these pushes one value.
            let popped = match *instruction {
                LoadConst(_) | Lookup(_) => 0,
                GetAttr(_) => 1,
                GetItem => 2,
                ApplyFilter(_, Some(arguments), _) | CallMethod(_, Some(arguments)) => {
                    usize::from(arguments)
                }
                _ => return None,
            };
            values_missing = values_missing - 1 + popped;
            if values_missing == 0 {
                return Some(len);
            }
        }
        None
    }
}
