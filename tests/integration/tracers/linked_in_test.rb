require_relative '../support/servers'
require_relative '../support/tracing'

# Client libraries that are linked into an extension, in each way that gems do it.
class LinkedInTest < IntegrationTestCase
  include Tracing

  SQLITE = ['-l:libsqlite3.a', '-lm'].freeze
  MYSQL = ['-DWITH_MYSQL', '-l:libmariadb.a', '-l:libssl.so.3', '-l:libcrypto.so.3', '-l:libz.so.1'].freeze
  HIDDEN = ['-Wl,--exclude-libs,ALL'].freeze
  STRIPPED = [*HIDDEN, '-s'].freeze
  # Creating a table and a batch both make SQLite run statements of its own.
  QUERIES = <<~'RUBY'.freeze
    query('CREATE TABLE IF NOT EXISTS t (n)', false)
    query('DELETE FROM t; INSERT INTO t VALUES (1), (2); ANALYZE', true)
    Array.new(3) { query('SELECT n FROM t WHERE n > 0', false) }
  RUBY
  STATEMENTS = { 'CREATE TABLE IF NOT EXISTS t (n)' => 1, 'DELETE FROM t; INSERT INTO t VALUES (?); ANALYZE' => 1,
                 'SELECT n FROM t WHERE n > ?' => 3 }.freeze

  # Debian's archives are not built for shared objects, so only their functions can be exported.
  def exporting(*names)
    File.write(script = File.join(folder, 'exports'), "{ global: Init_*; #{names.join('; ')}; local: *; };")
    ["-Wl,--version-script=#{script}"]
  end

  def flags_of(form, *functions)
    { exported: exporting(*functions), symbolic: ['-Wl,-Bsymbolic'], hidden: HIDDEN, stripped: STRIPPED }.fetch(form)
  end

  def statements(tracer) = column(traced(tracer)['statements'], 'sql', 'queries')

  def code_of(library)
    segment = File.readlines("/proc/#{target.pid}/maps").map(&:split).select { _1[5] == library && _1[1].include?('x') }
    assert_equal ['r-xp'], segment.map { _1[1] }
    start = segment[0][0].hex
    size = `readelf -lW #{library}`[/(\S+) R E /, 1].hex
    [File.binread("/proc/#{target.pid}/mem", size, start), File.binread(library, size, segment[0][2].hex)]
  end

  def assert_counted_and_restored(library)
    assert_equal [2, 2, 2], evaluate(QUERIES)
    assert_equal STATEMENTS, statements('sqlite')
    refute code_of(library).inject(:==), 'no call is patched'
    memprof!('detach', target.pid)
    assert code_of(library).inject(:==), 'a call is still patched'
    assert_equal [2, 2, 2], evaluate(QUERIES)
  end

  %i[exported symbolic hidden stripped].each do |form|
    define_method("test_sqlite_#{form}_is_hooked_as_it_is_loaded_and_at_attach") do
      library = extension('linked_in', *SQLITE, *flags_of(form, *%w[step exec prepare* sql stmt_busy].map { "sqlite3_#{_1}" }))
      start_evaluator
      trace('sqlite')
      execute("require '#{library}'")
      assert_counted_and_restored(library)
      trace('sqlite')
      assert_counted_and_restored(library)
    end
  end

  def test_a_forked_child_inherits_idle_hooks_and_can_be_attached
    library = extension('linked_in', *SQLITE, *STRIPPED)
    start_evaluator("require '#{library}'")
    trace('sqlite')
    child = evaluate("reader, $go = IO.pipe; $done, writer = IO.pipe
                      fork { $go.close; writer.puts(begin\n#{QUERIES}end.inspect) while reader.gets }")
    assert_equal "[2, 2, 2]\n", evaluate('$go.puts; $done.gets')
    memprof!('attach', child, '--trace', 'sqlite')
    assert_equal "[2, 2, 2]\n", evaluate('$go.puts; $done.gets')
    assert_equal 5, report(child)['tracers']['sqlite']['queries']
    assert_equal 0, traced('sqlite')['queries']
    memprof!('detach', child)
    execute('$go.close; Process.wait')
  end

  def test_an_extension_can_be_unloaded_before_detach
    library = extension('linked_in', *SQLITE, *STRIPPED)
    start_evaluator("require 'fiddle'; handle = Fiddle.dlopen('#{library}')")
    trace('sqlite')
    refute code_of(library).inject(:==), 'no call is patched'
    execute('handle.close')
    refute_includes File.read("/proc/#{target.pid}/maps"), library
    memprof!('detach', target.pid)
    assert_equal [2, 2, 2], evaluate("require '#{library}'\n#{QUERIES}")
  end

  def test_a_filter_against_writable_code_leaves_a_late_extension_alone_and_says_so
    library = extension('linked_in', *SQLITE, *STRIPPED)
    confine = compile('confine', 'confine.c', '-lseccomp')
    @target = start([confine, 'no-writable-code', *Rubies::DEBIAN.command, File.join(TARGETS, SCRIPT)])
    trace('sqlite')
    assert_equal [2, 2, 2], evaluate("require '#{library}'\n#{QUERIES}")
    assert_unknown 'sqlite', /not all calls to it can be hooked; it was loaded after the attach/, report(target.pid)
    memprof!('detach', target.pid)
    trace('sqlite')
    assert_counted_and_restored(library)
  end

  def assert_unknown(tracer, reason, profile)
    assert_equal({ 'queries' => nil, 'time_ms' => nil, 'max_time_ms' => nil, 'types' => nil, 'statements' => nil }, profile['tracers'][tracer])
    assert_match(/in the #{tracer} tracer, .*#{reason}/, profile['warnings'].join("\n"))
  end

  def query_mysql = assert_equal(1, evaluate("query('SELECT 7', #{Servers.mariadb})"))

  def test_mysql_is_hooked_through_its_exports_as_it_is_loaded
    start_evaluator
    trace('mysql')
    execute("require '#{extension('linked_in', *MYSQL, *flags_of(:exported, 'mysql_*query*', 'mysql_store_result', 'mysql_close'))}'")
    query_mysql
    assert_equal({ 'SELECT ?' => 1 }, statements('mysql'))
  end

  def test_hidden_mysql_is_hooked_only_at_attach
    start_evaluator
    trace('mysql')
    execute("require '#{extension('linked_in', *MYSQL, *HIDDEN)}'")
    query_mysql
    assert_unknown 'mysql', /exports no symbols; it was loaded after the attach/, report(target.pid)
    memprof!('detach', target.pid)
    trace('mysql')
    query_mysql
    assert_equal({ 'SELECT ?' => 1 }, statements('mysql'))
  end

  def test_stripped_mysql_is_unknown_in_every_format_and_partial_beside_a_shared_library
    start_evaluator("require '#{extension('linked_in', *MYSQL, *STRIPPED)}'")
    trace('mysql,sqlite')
    query_mysql
    unknown, partial, known, merged = %w[unknown partial known merged].map { File.join(folder, "#{_1}.memprof") }
    memprof!('detach', target.pid, '-o', unknown)
    assert_unknown 'mysql', /symbols are stripped/, report(unknown)
    assert_equal 0, report(unknown)['tracers']['sqlite']['queries']
    assert_match(/^Tracer mysql: not known/, memprof!('report', unknown).out)
    assert_includes memprof!('report', unknown, '--format', 'html').out, '"Not known. Warning: '

    mysql2 = "require 'mysql2'; Mysql2::Client.new(host: '#{Servers::HOST}', port: #{Servers.mariadb}).query('SELECT 1')"
    { partial => target, known => start_evaluator }.each do |path, process|
      @target = process
      trace('mysql,sqlite')
      execute(mysql2)
      memprof!('detach', target.pid, '-o', path)
    end
    memprof!('merge', unknown, known, '-o', merged)
    [partial, merged].each do |path|
      assert_equal [1, true], report(path)['tracers']['mysql'].values_at('queries', 'partial')
      assert_match(/^ *>=1( +>=[\d.]+ ms){2}$/, memprof!('report', path).out)
    end
    assert_nil report(known)['tracers']['mysql']['partial']
    [[unknown, known], [known, partial]].each { assert_unknown 'mysql', /symbols are stripped/, json('diff', *_1) }
  end

  def test_trilogy_is_named
    start_evaluator
    trace('mysql')
    execute("require '#{extension('trilogy')}'")
    assert_unknown 'mysql', /through trilogy/, report(target.pid)
  end
end
