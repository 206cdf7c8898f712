# For tests that drive tests/targets/heap/growing.rb.
module HeapTarget
  SCRIPT = 'heap/growing.rb'.freeze
  PATH = File.join(IntegrationTestCase::TARGETS, SCRIPT).freeze
  WITH_LIBRARY = Rubies::EACH_BUILD.reject(&:bare).freeze

  def start_growing(ruby = Rubies::DEBIAN, **options) = start_ruby(SCRIPT, ruby:, **options)

  # Runs `leaks` on a process, yields its standard error while it waits, and ends the wait as Ctrl-C does.
  def watch(pid, *options, duration: '1h', signal: :INT)
    command = [IntegrationTestCase::MEMPROF, 'leaks', pid, '--duration', duration, *options].map(&:to_s)
    Open3.popen3(memprof_env, *command) do |_, out, err, waiter|
      Timeout.timeout(3 * Target::TIMEOUT) do
        said = []
        assert err.each_line.find { (said << _1).last.start_with?("Watching process #{pid} ") }, said.join
        yield err
        Process.kill(signal, waiter.pid) if signal
        IntegrationTestCase::Result.new(out.read, err.read, waiter.value)
      end
    ensure
      Process.kill(:KILL, waiter.pid) if waiter.alive?
    end
  end

  def leaks_during(pid, *options, &)
    result = watch(pid, '--format', 'json', *options, &)
    assert_predicate result.status, :success?, result.err
    JSON.parse(result.out)
  end

  def by_holder(leaks) = leaks['growing'].to_h { [_1['holder'], _1] }

  def dump(target, name, *options)
    File.join(folder, name).tap { memprof!('dump', target.pid, '-o', _1, *options) }
  end

  def dump_by_ruby(target, name)
    File.join(folder, name).tap { assert_equal 'dumped', target.ask("dump_all #{_1}") }
  end

  # Some Rubies pad their addresses.
  def objects_in(path)
    File.foreach(path).map { JSON.parse(_1.scrub.gsub(/"0x0+/, '"0x')) }.reject { %w[ROOT SHAPE].include?(_1['type']) }
  end
end
