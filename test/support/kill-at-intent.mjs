// Loaded with --import. Kills the process just before, or just after, its KILL_AT-th durable change to the intents.
import Libsql from 'libsql';

const [when, count] = process.env.KILL_AT.split(':');
const { prepare } = Libsql.prototype;
let [seen, isDue] = [0, false];

Libsql.prototype.prepare = function (sql) {
  const statement = prepare.call(this, sql);
  const run = statement.run.bind(statement);
  statement.run = (...parameters) => {
    isDue ||= /^(INSERT INTO|DELETE FROM) intents/.test(sql) && ++seen === Number(count);
    if (isDue && when === 'before') process.kill(process.pid, 'SIGKILL');
    const result = run(...parameters);
    if (isDue && !this.inTransaction) process.kill(process.pid, 'SIGKILL');
    return result;
  };
  return statement;
};
