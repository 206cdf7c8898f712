require_relative '../support/on_request'

# Yama's part is in the unit tests, since a kernel may not have it and a test must not set it.
class PermissionTest < IntegrationTestCase
  include OnRequest

  NOBODY = 65_534
  AS_NOBODY = %W[setpriv --reuid=#{NOBODY} --regid=#{NOBODY} --clear-groups].freeze
  WAITING = ['/usr/bin/ruby', '--disable-gems', '-e', '$stdout.sync = true; puts "ready"; puts "alive" while gets'].freeze

  def test_another_user
    skip 'only root can be two users' unless Process.euid.zero?
    FileUtils.install(MEMPROF, program = File.join(folder, 'memprof'), mode: 0o755)
    File.chown(NOBODY, NOBODY, folder)
    check_denied(start(WAITING), /another user \(uid 0\).*sudo/, through: AS_NOBODY, program: program)
  end

  def test_root_without_the_capability
    skip 'only root has a capability to give up' unless Process.euid.zero?
    check_denied(start([*AS_NOBODY, *WAITING], chdir: '/'), /lacks the capability CAP_SYS_PTRACE/,
                 through: %w[setpriv --bounding-set=-sys_ptrace])
  end

  def test_another_tracer
    # Ruby is strace's child, which Yama allows.
    tracer = start(['strace', '-o', File::NULL, '-e', 'trace=none', *WAITING])
    pid = Integer(File.read("/proc/#{tracer.pid}/task/#{tracer.pid}/children"))
    message = "another tracer, strace (pid #{tracer.pid})"
    assert_untouched(Struct.new(:pid).new(pid)) do
      assert_fails message, 'attach', pid
      assert_includes json('inspect', pid)['obstacle'], message
    end
    assert_equal 'alive', tracer.ask
    assert_fails 'there is no recording yet', 'report'
  end

  private

  def check_denied(target, cause, **options)
    assert_untouched(target) do
      %w[attach inspect detach reset report].each do |command|
        assert_fails(/permission denied to trace process #{target.pid}: .*#{cause}/, command, target.pid, **options)
      end
    end
    advice = memprof!('list', **options).err
    assert_match(/may not trace \d+ other process/, advice)
    refute_match(/start a Ruby program/, advice)
    assert_equal 'alive', target.ask
  end
end
