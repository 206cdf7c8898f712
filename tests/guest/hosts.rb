# What `scripts/soak guest` runs in a boot with proc_mem.force_override=never: Yama, SELinux and the
# freezer of cgroup v2. It changes the kernel's settings, so it runs nowhere but in that guest.
abort 'run this with `scripts/soak guest`' unless File.read('/proc/mounts').match?(%r{^host / 9p }) &&
                                                  File.read('/proc/cmdline').include?('proc_mem.force_override=never')

require 'pty'
require_relative '../integration/faults/obstacles_test'
require_relative '../integration/support/commanded'

Target.const_set(:TIMEOUT, 10 * Target.send(:remove_const, :TIMEOUT))
ARGV.unshift('--name', '/GuestTest|frozen/') unless ARGV.include?('-n')
# Unlike in other tests, an ordinary user's memprof gets no capability.
TestUser::NOBODY.define_singleton_method(:tracer_prefix) { prefix }

# minitest explains failures only at its end, which is lost if the guest runs out of time or is ended.
Minitest::ProgressReporter.prepend(Module.new do
  def record(result) = super.tap { io.puts result unless result.passed? }
end)

class YamaGuestTest < FaultTestCase
  include Commanded

  FORKING = 'forking.rb'.freeze
  MUSL = Rubies::OTHER_BUILDS.select { _1.name == 'musl' }

  def self.as_nobody(name, &) = as_each_user(name, [TestUser::NOBODY], &)

  def setup
    super
    File.write(TestUser::YAMA, 1)
  end

  def forking(ruby = Rubies::DEBIAN) = ruby_command(FORKING, ruby:).insert(1, '--disable-gems')

  def start_through(*words, command) = start([user.reach(MEMPROF), *words, '--', *command], env: memprof_env, err: File::NULL)

  def made(profile) = site(profile, FORKING, 'made', 'Made')['allocated']

  def await_recorded(pid) = wait_until("process #{pid} is recorded") { Dir.glob("#{state_folder}/*-#{pid}-*.memprof").any? }

  as_nobody(:the_refusal_names_allow) do
    target = start(forking)
    %w[inspect attach].each { assert_match(/ptrace_scope is 1\); start the program with `memprof allow/, memprof(_1, target.pid).err) }
    assert_match(/memprof allow/, memprof!('list').err)
  end

  as_nobody(:every_command_works_on_a_worker_after_a_chain_of_execs) do
    target = start_through('allow', ['sh', '-c', 'exec env "$@"', 'sh', *forking])
    worker = target.ask('fork').to_i
    code = code_of(worker)
    assert_raises(Errno::EIO) { File.open("/proc/#{worker}/mem", 'r+b') { _1.pwrite(code.values.first[0], code.keys.first.hex) } }
    assert_equal [target.pid, worker], json('list')['processes'].map { _1['pid'] }
    assert json('inspect', worker)['attachable']
    memprof!('attach', worker, '--trace', 'all', '--native')
    target.ask('make')
    assert_equal 100, made(report(worker, '--gc'))
    memprof!('reset', worker)
    assert_match(/Thread: 1 live/, memprof!('why', worker, 'Thread').out)
    refute_empty json('heap', worker)['holders']
    memprof!('dump', worker, '-o', 'heap.json')
    memprof!('maps', worker)
    memprof!('detach', worker)
    result = memprof!('leaks', worker, '--duration', 2, '--format', 'json', '--verbose')
    assert_equal 'steady', JSON.parse(result.out)['verdict']
    refute_match(/cannot write|permission denied/, result.err)
    assert_code code, worker
  end

  as_nobody(:top_and_watch) do
    target = start_through('allow', forking)
    code = code_of(target.pid)
    [['top', target.pid], ['watch', target.pid, '--dir', 'incidents']].each do |command|
      PTY.open do |screen, terminal|
        pid = memprof_in_background(*command, through: %w[env TERM=xterm], in: terminal, out: terminal)
        wait_until("#{command.first} has attached") do
          flunk "#{command.first} has ended" if Process.wait(pid, Process::WNOHANG)
          screen.read_nonblock(1 << 16, exception: false)
          json('inspect', target.pid)['process']['attached']
        end
        assert_equal '100', target.ask('make')
        Process.kill(:TERM, pid)
        await(pid)
      end
      wait_until('the code is restored') { code_of(target.pid) == code }
    end
  end

  [Rubies::DEBIAN, *MUSL].each do |ruby|
    as_nobody("the_keeper_adopts_workers_on_#{ruby.name}") do
      target = start_through('allow', forking(ruby))
      older = target.ask('fork').to_i
      assert_match(/Also recording 1 child/, memprof!('attach', target.pid, '--children').err)
      await_recorded younger = target.ask('fork').to_i
      target.ask('make')
      profile = report(target.pid)
      assert_equal [[target.pid, older, younger], 100], [profile['processes'].map { _1['pid'] }, made(profile)]
    end
  end

  as_nobody(:a_worker_that_did_not_consent_is_reported) do
    target = start_through('allow', ['env', '-u', 'LD_PRELOAD', *forking])
    worker = target.ask('fork').to_i
    assert_match(/warning: cannot record child #{worker}: .*Yama/, memprof!('attach', target.pid, '--children').err)
    assert_equal 1, report(target.pid)['recording']['missed_children']
  end

  as_nobody(:a_worker_that_consents_late_is_adopted) do
    target = start_through('allow', forking)
    memprof!('attach', target.pid, '--children')
    await_recorded target.ask('hesitate').to_i
    assert_nil report(target.pid)['recording']['missed_children']
  end

  as_nobody(:run_records_workers_and_admits_a_live_report) do
    run = start_through('run', '--children', '--gc', '-o', 'run.memprof', forking)
    await_recorded worker = run.ask('fork').to_i
    run.ask('make')
    program = Integer(File.read("/proc/#{worker}/status")[/^PPid:\s*(\d+)/, 1])
    assert_equal 100, made(report(program))
    assert_predicate run.finish, :success?
    profile = report('run.memprof')
    assert_equal [100, 2, nil], [made(profile), profile['processes'].size, profile['recording']['missed_children']]
  end

  as_nobody(:a_killed_attach_is_undone) do
    target = start_through('allow', forking)
    code = code_of(target.pid)
    [10, 40, 70, 100, 130].each do |step|
      refute_predicate memprof('attach', target.pid, fault: "kill-at-#{step}").status, :success?
      assert_equal '100', target.ask('make')
      assert_detach_restores code, target.pid, "step #{step}"
    end
  end

  as_nobody(:allow_warns_where_it_cannot_help) do
    File.write(TestUser::YAMA, 2)
    assert_match(/ptrace_scope is 2, so `allow` has no effect/, memprof!('allow', '--', 'true').err)
  end
end

# The policy has one domain, which may do all but get executable memory, unless a boolean is set.
class SelinuxGuestTest < ConfinedTestCase
  SELINUX = '/sys/fs/selinux'.freeze

  def test_execmem
    system('mount', '-t', 'selinuxfs', 'none', SELINUX, exception: true)
    system('secilc', '-o', "#{folder}/policy", '-f', File::NULL, File.join(__dir__, 'execmem.cil'), exception: true)
    File.open("#{SELINUX}/load", 'wb') { _1.syswrite(File.binread("#{folder}/policy")) }
    File.write("#{SELINUX}/enforce", 1)
    target = start_ruby(SCRIPT, env: { 'RUBYOPT' => '--disable-gems' })
    assert_refused target, /SELinux forbids process \d+ \(.*\) the executable memory/
    assert_match(/a policy forbids the executable memory/, memprof('why', target.pid, 'Widget').err)
    File.write("#{SELINUX}/booleans/may_execmem", 1)
    File.write("#{SELINUX}/commit_pending_bools", 1)
    assert_works target
  ensure
    File.write("#{SELINUX}/enforce", 0)
  end
end
