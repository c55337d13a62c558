//! `Steadycall\Batch`: feeds a batch its items, and gives its results as an iterator.

use std::cell::{RefCell, RefMut};
use std::collections::VecDeque;

use ext_php_rs::prelude::*;
use ext_php_rs::types::Zval;
use ext_php_rs::zend::ce;
use steadycall::{Error, Options};
use steadycall_host::{Operation, Scope};

use crate::arguments::{input, member, read_options};
use crate::classes::{self, exception};
use crate::driver::{Driver, Output};
use crate::engine::Thrown;
use crate::source::Source;

const ITEM_MEMBERS: [&str; 2] = ["query", "variables"];

#[php_class]
#[php(name = "Steadycall\\Batch")]
#[php(implements(ce = ce::iterator, stub = "\\Iterator"))]
pub struct Batch(RefCell<Running>);

struct Running {
    driver: Driver,
    source: Source,
    /// Thrown after the results of the items before it.
    source_error: Option<Zval>,
    keys: VecDeque<Zval>,
    current: Option<(Zval, Zval)>,
    started: bool,
}

#[php_impl]
impl Batch {
    /// Results are not kept, so a second `foreach` goes on from where the first stopped.
    pub fn rewind(&self) -> PhpResult<()> {
        self.started().map(drop)
    }

    pub fn valid(&self) -> PhpResult<bool> {
        Ok(self.started()?.current.is_some())
    }

    pub fn key(&self) -> PhpResult<Zval> {
        Ok(self.started()?.current.as_ref().map_or_else(Zval::null, |(key, _)| key.shallow_clone()))
    }

    pub fn current(&self) -> PhpResult<Zval> {
        let running = self.started()?;
        Ok(running.current.as_ref().map_or_else(Zval::null, |(_, result)| result.shallow_clone()))
    }

    pub fn next(&self) -> PhpResult<()> {
        self.started()?.advance()
    }

    #[php(name = "__destruct")]
    pub fn destruct(&self) {
        let Ok(mut running) = self.0.try_borrow_mut() else { return };
        running.driver.cancel();
        if !running.started {
            running.driver.warn("a batch was never iterated, so it sent nothing");
        }
    }
}

impl Batch {
    pub fn new(driver: Driver, items: &Zval) -> Result<Self, Error> {
        let source = Source::new(items).ok_or_else(|| Error::input("items must be iterable"))?;
        let (source_error, keys, current, started) = Default::default();
        Ok(Self(RefCell::new(Running { driver, source, source_error, keys, current, started })))
    }

    fn started(&self) -> PhpResult<RefMut<'_, Running>> {
        let inside =
            |_| exception(Error::input("a batch cannot be read from its own hook or items"));
        let mut running = self.0.try_borrow_mut().map_err(inside)?;
        if !std::mem::replace(&mut running.started, true) {
            running.advance()?;
        }
        Ok(running)
    }
}

impl Running {
    /// Leaves no current result when the batch is over, or the script is exiting.
    fn advance(&mut self) -> PhpResult<()> {
        self.current = None;
        loop {
            match self.driver.run() {
                Output::NeedItem => match self.source.next() {
                    Ok(Some((key, item))) => {
                        self.keys.push_back(key);
                        self.driver.task.reply_item(Some(read_item(&item)));
                    }
                    Ok(None) => self.driver.task.reply_item(None),
                    Err(Thrown::Caught(thrown)) => {
                        self.source_error = Some(thrown);
                        self.driver.task.reply_item(None);
                    }
                    Err(Thrown::Exit) => return Ok(()),
                },
                Output::Item(result) => {
                    let result = result.unwrap_or_else(|error| classes::error_object(&error));
                    self.current = self.keys.pop_front().map(|key| (key, result));
                    return Ok(());
                }
                Output::Done => {
                    let rethrow = |thrown| Err(PhpException::from("").with_object(thrown));
                    return self.source_error.take().map_or(Ok(()), rethrow);
                }
            }
        }
    }
}

fn read_item(item: &Zval) -> Result<(Operation<'_>, Options), Error> {
    let [query, variables] = ITEM_MEMBERS.map(|name| member(item, name));
    let query = query.ok_or_else(|| Error::input("an item must be an array that holds a query"))?;
    let members = item.dereference().array().map_or(0, |members| members.len());
    let has_options = members > 1 + usize::from(variables.is_some());
    let options = read_options(has_options.then_some(item), Scope::Call, &ITEM_MEMBERS)?;
    let (query, variables) = input(query, variables)?;
    Ok((Operation::Graphql { query, variables }, options))
}
