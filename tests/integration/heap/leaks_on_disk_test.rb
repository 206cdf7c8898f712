require_relative '../support/integration_test_case'
require_relative '../support/shared_group'

# memprof's own memory when it has little. It has a group to itself, so that each snapshot is admitted.
class LeaksOnDiskTest < IntegrationTestCase
  include SharedGroup

  TARGET = 'heap/near_limit.rb'.freeze
  OBJECTS = 800_000
  BOUND = (32 * MIB) + (8 * OBJECTS)

  # A test's own folder may be on tmpfs.
  def disk = @disk ||= Dir.mktmpdir('memprof-test', '/var/tmp')

  def teardown
    super
  ensure
    FileUtils.rm_rf(@disk) if @disk
  end

  # Gives the output and the most anonymous memory, and yields the pid until the command ends.
  def measure(*arguments)
    pid = spawn(memprof_env.merge('MEMPROF_TMPDIR' => disk), *group.prefix, MEMPROF, *arguments.map(&:to_s),
                out: "#{folder}/out", err: "#{folder}/err")
    most = 0
    Timeout.timeout(3 * Target::TIMEOUT) do
      until Process.wait(pid, Process::WNOHANG)
        most = [most, File.read("/proc/#{pid}/status")[/^RssAnon:\s+(\d+)/, 1].to_i << 10].max
        yield pid if block_given?
        sleep 0.005
      end
    end
    assert_predicate Process.last_status, :success?, File.read("#{folder}/err")
    assert_operator most, :<, BOUND, arguments.first
    File.read("#{folder}/out")
  end

  def test_each_command_stays_within_its_bound
    target = start_ruby(TARGET, OBJECTS, 0)
    group.limit = 64 * MIB
    memprof!('attach', target.pid)
    target.ask('leak 100')

    assert_equal OBJECTS / 2, JSON.parse(measure('why', target.pid, 'Row', '--format', 'json'))['objects']
    assert_match(/ROWS/, measure('heap', target.pid))
    assert_match(/near_limit.rb:#{line_of(TARGET, 'leak')}/, measure('report', target.pid, '--gc'))
    measure('dump', target.pid, '--strings', '-o', "#{disk}/heap.json")
    assert_match(/"value":"leak 99 x/, File.read("#{disk}/heap.json"))
    File.delete("#{disk}/heap.json")

    leaked = false
    leaks = measure('leaks', target.pid, '--duration', '1h', '--format', 'json') do |pid|
      next if leaked || !File.read("#{folder}/err").include?('Watching')

      leaked = target.ask('leak 3000')
      assert_empty Dir.children(disk)
      refute_empty File.readlines("/proc/#{pid}/maps").grep(/#{disk}.*\(deleted\)/)
      Process.kill(:INT, pid)
    end
    assert_equal ['LEAKED', 3000], JSON.parse(leaks)['growing'].first.values_at('holder', 'entries_added')
    assert_equal 0, group.oom_kills

    result = inside('why', target.pid, 'Row', env: { 'MEMPROF_TMPDIR' => '/dev/shm' })
    assert_match(%r{no disk to do it on \(/dev/shm: it is in memory.*Set MEMPROF_TMPDIR}, result.err)
  end
end
