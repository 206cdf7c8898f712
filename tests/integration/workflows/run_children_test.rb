require_relative '../support/integration_test_case'
require_relative '../support/launching'
require_relative '../support/test_user'

# `run --children` and `run --gc`.
class RunChildrenTest < IntegrationTestCase
  include Launching

  STARTER = 'starts_rubies.rb'.freeze

  def starter(ruby = Rubies::DEBIAN) = [*ruby.command, '--disable-gems', '-rrbconfig', File.join(TARGETS, STARTER)]

  def kept(profile) = site(profile, STARTER, 'kept', 'Kept')

  def test_rubies_started_in_any_way_are_recorded_from_their_first_allocation
    result = memprof!('run', '--children', '-o', saved, '--', *starter, *%w[system shell thread thread_exec parallel])
    refute_match(/warning/, result.err)
    [report(saved), report].each do |profile|
      assert_equal 600, kept(profile)['allocated']
      assert_equal 8, profile['processes'].size
    end
  end

  on_rubies(:a_fork_that_execs_is_not_missed, Rubies::GENERATIONS) do |ruby|
    code = '[["true"], ["true; true"], [{ "A" => "b" }, "true"]].each { |words| Process.wait(fork { exec(*words) }) }'
    refute_match(/warning/, memprof!('run', '--children', '-o', saved, '--', *ruby.command, '--disable-gems', '-e', code).err)
    assert_nil report(saved)['recording']['missed_children']
  end

  def test_a_fork_that_only_runs_a_command_is_recorded_or_missed
    code = 'Process.wait(fork { system("true"); exit! })'
    memprof!('run', '--children', '-o', saved, '--', *Rubies::DEBIAN.command, '--disable-gems', '-e', code)
    assert_equal 1, report(saved).then { _1['recording']['missed_children'] || (_1['processes'].size - 1) }
  end

  def test_rake_test
    File.write(File.join(folder, 'Rakefile'), <<~RAKEFILE)
      require 'rake/testtask'
      Rake::TestTask.new { _1.test_files = [#{starter.last.inspect}] }
    RAKEFILE
    memprof!('run', '--children', '-o', saved, '--', 'rake', 'test', chdir: folder)
    assert_equal 100, kept(report(saved))['allocated']
    assert_equal 2, report(saved)['processes'].size
    assert_includes report(saved, '--by', 'require')['requires'].map { _1['file'] }.join, 'rake_test_loader.rb'
  end

  def test_a_command_that_is_not_ruby_gets_one_profile
    script = starter.join(' ')
    ["#{script}; #{script}; true", "#{script}; exec #{script} fork_exec"].each do |line|
      memprof!('run', '--children', '-o', saved, '--', 'sh', '-c', line)
      [report(saved), report].each { assert_equal 200, kept(_1)['allocated'] }
    end
  end

  def test_a_forked_worker_is_recorded_and_so_is_what_it_starts
    run = start([MEMPROF, 'run', '--children', '-o', saved, '--', *starter, 'worker'],
                env: memprof_env, err: File::NULL, ready: false)
    worker = run.read_line.to_i
    wait_until('the worker is recorded') { memprof('report', worker).status.success? }
    wait_until('run traces it again') { File.read("/proc/#{worker}/status")[/^TracerPid:\s*(\d+)/, 1].to_i == run.pid }
    assert_predicate run.finish, :success?
    assert_equal [100, 3], report(saved).then { [kept(_1)['allocated'], _1['processes'].size] }
  end

  def test_children_end_and_stop_as_they_would_untraced
    result = memprof('run', '--children', '--', *starter, 'statuses')
    assert_equal [5, "3\n15\n19\n4\n"], [result.status.exitstatus, result.out]
  end

  def test_a_set_user_id_child_keeps_its_privileges
    skip 'needs root, to make a program that belongs to another user' unless (user = TestUser::NOBODY)
    user.give(folder)
    id = File.join(folder, 'id')
    FileUtils.cp('/usr/bin/id', id)
    File.chown(1, 1, id)
    File.chmod(0o4755, id)
    command = ['sh', '-c', "#{id} -u; exec ./id -u"]
    alone, = Open3.capture2(*user.prefix, *command, chdir: folder)
    assert_equal alone, memprof!('run', '--children', '--', *command,
                                 through: user.prefix, program: user.reach(MEMPROF), chdir: folder).out
  end

  on_rubies 'gc_saves_what_a_full_gc_would_keep', Rubies::GENERATIONS do |ruby|
    result = memprof!('run', '--gc', '-o', saved, '--', *starter(ruby))
    refute_match(/warning|failed/, result.err)
    profile = report(saved, '--gc')
    assert_equal %w[exited exit], profile['process'].values_at('state', 'ended_by')
    assert_equal [100, 100], kept(profile).values_at('allocated', 'retained')
    assert_operator site(profile, STARTER, 'dropped', 'Dropped')['retained'], :<, 5
    assert_in_epsilon 3_000_000, site(profile, STARTER, 'text', 'String')['retained_bytes'], 0.01
  end

  def test_gc_covers_children_and_says_when_there_was_no_snapshot
    memprof!('run', '--gc', '--children', '-o', saved, '--', *starter, 'parallel')
    profile = report(saved, '--gc')
    assert_equal 200, kept(profile)['retained']
    assert_operator site(profile, STARTER, 'dropped', 'Dropped')['retained'], :<, 10

    result = memprof('run', '--gc', '--', *Rubies::DEBIAN.command, '--disable-gems', '-e', 'exit!(9)')
    assert_equal 9, result.status.exitstatus
    assert_match(/--gc has no snapshot of process \d+/, result.err)
  end

  def test_a_program_still_exits_if_run_with_gc_is_killed
    run, pid = launch('--gc')
    Process.kill(:KILL, run.pid)
    run.finish
    wait_until('the program has ended') { !File.exist?("/proc/#{pid}") || state_of(pid) == 'Z' }
    assert_equal 1234, allocated(report(pid), 'first')
  end
end
