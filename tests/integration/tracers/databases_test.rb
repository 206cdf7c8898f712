require_relative '../support/servers'
require_relative '../support/tracing'

class DatabasesTest < IntegrationTestCase
  include Tracing

  def postgres = "require 'pg'; db = PG.connect(host: '#{Servers::HOST}', port: #{Servers.postgres}, user: 'test', dbname: 'postgres')"

  def mysql = "require 'mysql2'; db = Mysql2::Client.new(host: '#{Servers::HOST}', port: #{Servers.mariadb})"

  def sqlite = "require 'sqlite3'; db = SQLite3::Database.new(':memory:')"

  def assert_statements(expected, tracer)
    figures = traced(tracer)
    assert_equal expected, column(figures['statements'], 'sql', 'queries')
    assert_equal expected.values.sum, figures['queries']
    assert_equal expected.values.sum, each_of(figures['types'], 'queries').values.sum
    figures
  end

  def assert_five_sleeps(tracer, sql, code)
    memprof!('reset', target.pid)
    took = timed("5.times { #{code} }")
    execute('sleep 0.05')
    figures = assert_statements({ sql => 5 }, tracer)
    [figures, figures['types']['select'], figures['statements'].first].each do |row|
      assert_time 250, took, row['time_ms']
      assert_time (row['time_ms'] / 5) - 0.01, row['time_ms'] - 150, row['max_time_ms']
    end
  end

  def test_postgres_counts_every_way_to_query
    start_evaluator("#{postgres}; db.prepare('old', 'SELECT 1')")
    trace('postgres')
    execute(<<~'RUBY')
      db.exec('CREATE TEMP TABLE users (id int, name text)')
      3.times { db.exec("INSERT INTO users VALUES (#{_1}, 'secret#{_1}')") }
      db.sync_exec("SELECT * FROM users WHERE id = 7")
      db.exec("SELECT * FROM users   WHERE id = -1 /* request 99 */")
      db.exec_params('UPDATE users SET name = $1', ['secret'])
      db.sync_exec_params('UPDATE users SET name = $1', ['secret'])
      db.prepare('one', 'DELETE FROM users WHERE id = $1')
      db.sync_prepare('two', 'DELETE FROM users WHERE id = $1')
      2.times { db.exec_prepared('one', [1]) && db.sync_exec_prepared('two', [2]) }
      db.exec_prepared('old')
      db.exec('SELECT missing') rescue nil
    RUBY
    figures = assert_statements({ 'CREATE TEMP TABLE users (id int, name text)' => 1, 'INSERT INTO users VALUES (?, ?)' => 3,
                                  'SELECT * FROM users WHERE id = ?' => 2, 'UPDATE users SET name = $1' => 2,
                                  'DELETE FROM users WHERE id = $1' => 4, '(prepared before attach) old' => 1,
                                  'SELECT missing' => 1 }, 'postgres')
    assert_equal({ 'create' => 1, 'insert' => 3, 'select' => 3, 'update' => 2, 'delete' => 4, 'unknown' => 1 },
                 each_of(figures['types'], 'queries'))
    memprof!('detach', target.pid, '-o', saved = File.join(folder, 'saved.memprof'))
    assert_equal figures, report(saved)['tracers']['postgres']
    refute_includes File.binread(saved), 'secret'
  end

  def test_postgres_times_from_send_to_result
    start_evaluator(postgres)
    trace('postgres')
    execute("db.prepare('nap', 'SELECT pg_sleep(0.05)')")
    ["db.exec('SELECT pg_sleep(0.05)')", "db.sync_exec('SELECT pg_sleep(0.05)')", "db.exec_prepared('nap')"].each do |code|
      assert_five_sleeps('postgres', 'SELECT pg_sleep(?)', code)
    end
  end

  def test_postgres_pipeline_keeps_each_query_apart
    start_evaluator(postgres)
    trace('postgres')
    execute(<<~RUBY)
      db.enter_pipeline_mode
      ['SELECT pg_sleep(0.2)', 'SELECT 1'].each { db.send_query_params(_1, []); db.pipeline_sync }
      6.times { db.get_result }
      db.exit_pipeline_mode
    RUBY
    figures = assert_statements({ 'SELECT pg_sleep(?)' => 1, 'SELECT ?' => 1 }, 'postgres')
    assert_operator column(figures['statements'], 'sql', 'time_ms')['SELECT pg_sleep(?)'], :>=, 200
  end

  def test_mysql_counts_every_way_to_query
    start_evaluator("#{mysql}; old = db.prepare('SELECT 1')")
    library = compile('sync.so', '-shared', '-fPIC', 'tracers/mysql_calls.c', '-lmariadb')
    trace('mysql')
    execute(<<~RUBY)
      3.times { db.query("SELECT 'it\\\\'s', \\"secret\\", \#{_1}") }
      db.query('DO 1', async: true)
      db.async_result
      statement = db.prepare('SELECT ? + 1')
      2.times { statement.execute(_1).to_a }
      old.execute.to_a
      require 'fiddle'
      Fiddle::Function.new(Fiddle.dlopen('#{library}')['query_synchronously'], [Fiddle::TYPE_INT], Fiddle::TYPE_VOID)
                      .call(#{Servers.mariadb})
    RUBY
    assert_statements({ 'SELECT ?, ?, ?' => 3, 'DO ?' => 1, 'SELECT ? + ?' => 2, '(prepared before attach)' => 1,
                        'SET @a = ?' => 2 }, 'mysql')
  end

  def test_mysql_times_from_send_to_result
    start_evaluator(mysql)
    trace('mysql')
    execute("nap = db.prepare('SELECT SLEEP(0.05)')")
    ["db.query('SELECT SLEEP(0.05)')", 'nap.execute.to_a'].each { assert_five_sleeps('mysql', 'SELECT SLEEP(?)', _1) }
  end

  def test_sqlite_counts_a_query_once_whatever_its_rows
    start_evaluator("#{sqlite}; db.execute('CREATE TABLE t (n)'); old = db.prepare('SELECT n FROM t WHERE n > 2')")
    trace('sqlite')
    execute(<<~'RUBY')
      10.times { db.execute("INSERT INTO t VALUES (#{_1})") }
      2.times { old.execute.to_a }
      3.times { old.execute.next }
      (1..3).each { db.execute("SELECT * FROM t WHERE n IN (#{[*0.._1].join(', ')})") }
      db.execute_batch2('DELETE FROM t')
    RUBY
    assert_statements({ 'INSERT INTO t VALUES (?)' => 10, 'SELECT n FROM t WHERE n > ?' => 5,
                        'SELECT * FROM t WHERE n IN (?)' => 3, 'DELETE FROM t' => 1 }, 'sqlite')
  end

  def test_sqlite_times_its_steps_and_survives_a_raise_through_them
    start_evaluator("#{sqlite}; db.define_function('nap') { sleep(_1) }; db.define_function('fail') { raise }")
    trace('sqlite')
    assert_equal 'raised', evaluate("db.execute('SELECT fail()') rescue 'raised'")
    assert_five_sleeps('sqlite', 'SELECT nap(?)', "db.execute('SELECT nap(0.05)')")
  end

  def test_sqlite_times_the_preparation_once
    start_evaluator("#{sqlite}; db.encoding; db.authorizer = proc { sleep(0.05) && 0 }")
    trace('sqlite')
    took = timed("statement = db.prepare('SELECT 1'); 3.times { statement.execute.to_a }")
    assert_time 50, took, assert_statements({ 'SELECT ?' => 3 }, 'sqlite')['time_ms']
  end

  def test_a_client_that_is_loaded_after_attach_is_traced_from_its_first_query
    start_evaluator
    trace('mysql,postgres,sqlite')
    assert_match(/no module has libpq linked in or imports it/, traced('postgres')['notes'].first)
    execute("#{postgres}; db.exec('SELECT 1'); #{sqlite}; db.execute('SELECT 2'); #{mysql}; db.query('SELECT 3')")
    %w[mysql postgres sqlite].each do |tracer|
      assert_equal 1, column(traced(tracer)['statements'], 'sql', 'queries')['SELECT ?'], tracer
      assert_nil traced(tracer)['notes']
    end
  end

  def test_statements_beyond_the_room_are_summed
    start_evaluator("#{sqlite}; db.encoding")
    trace('sqlite', '--max-memory', '1M')
    execute('1000.times { db.execute("SELECT 1 AS column#{_1}") }')
    figures = report(target.pid)['tracers']['sqlite']
    assert_equal 1000, figures['types']['select']['queries']
    assert_equal 1000, figures['statements'].sum { _1['queries'] }
    assert_operator column(figures['statements'], 'sql', 'queries')['(other)'], :>, 800
  end
end
