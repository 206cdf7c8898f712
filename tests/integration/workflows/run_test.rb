require_relative '../support/integration_test_case'
require_relative '../support/launching'

# What `memprof run` records, and how other commands work beside it.
class RunTest < IntegrationTestCase
  include Launching

  def assert_whole_run(profile)
    assert_equal 'exited', profile['process']['state']
    assert_equal 1234, allocated(profile, 'first')
    assert_equal [50, 50], site(profile, SCRIPT, 'later', 'Later').values_at('allocated', 'retained')
    assert_equal(*profile['objects'].values_at('vm_allocated', 'allocated'))
    assert_nil profile['warnings']
  end

  def run_through(*command, **options)
    [[], ['-o', saved]].each do |output|
      result = memprof!('run', *output, '--', *command, stdin_data: "keep 50\n", **options)
      assert_equal "ready\n50\n", result.out
      refute_match(/warning/, result.err)
      assert_whole_run report(result.err[/`memprof report (\S+)`/, 1])
      assert_whole_run report(*output.drop(1))
    end
  end

  on_rubies 'counts_from_the_first_line' do |ruby|
    memprof!('run', '--', *ruby.command, PATH, stdin_data: "keep 50\n")
    profile = report
    assert_whole_run profile
    refute_equal 'api', profile['recording']['layout']
  end

  def test_through_shims_and_env
    inner = executable('inner', "#!/bin/sh\nroot=$(dirname /usr/bin/ruby)\nexec env A=b \"$root/ruby\" \"$@\"\n")
    run_through executable('shim', "#!/usr/bin/env bash\nexec #{inner} \"$@\"\n"), PATH
  end

  def test_through_bundle_exec_ruby
    File.write(File.join(folder, 'Gemfile'), '')
    run_through 'bundle', 'exec', 'ruby', PATH, chdir: folder
  end

  def test_through_bundle_exec_of_an_executable
    File.write(File.join(folder, 'Gemfile'), '')
    run_through 'bundle', 'exec', executable('tool', "#!/usr/bin/env ruby\nload '#{PATH}'\n"), chdir: folder
  end

  def test_a_program_that_execs_itself_is_recorded_anew
    run, pid = launch('-o', saved)
    run.ask('keep 7')
    assert_equal 'ready', run.ask("exec #{PROGRAM.join(' ')}")
    run.ask('keep 50')
    assert_equal 0, run.finish.exitstatus
    assert_whole_run report(pid)
    assert_whole_run report(saved)
  end

  def test_a_program_that_execs_something_else_keeps_its_recording
    result = memprof('run', '--', *PROGRAM, stdin_data: "exec /bin/false\n")
    assert_equal 1, result.status.exitstatus
    assert_equal 1234, allocated(report, 'first')
  end

  def test_a_command_that_is_never_ruby
    result = memprof('run', '--', 'sh', '-c', 'ruby -e "print 1"; exit 3')
    assert_equal [3, '1'], [result.status.exitstatus, result.out]
    assert_match(/nothing was recorded, since sh never became Ruby/, result.err)
  end

  def test_report_reset_and_detach_while_it_runs
    run, pid = launch
    assert_equal 1234, allocated(report(pid), 'first')
    memprof!('reset', pid)
    run.ask('keep 5')
    assert_equal [nil, 5], %w[first later].map { allocated(report(pid), _1) }
    memprof!('detach', pid, '-o', saved)
    assert_match(/^TracerPid:\s+0$/, File.read("/proc/#{pid}/status"))
    run.ask('keep 6')
    run.tell('exit 4')
    assert_equal 4, run.finish.exitstatus
    assert_equal ['detached', 5], report(pid).then { [_1['process']['state'], allocated(_1, 'later')] }
    assert_includes File.read(File.join(folder, 'messages')), "saved in #{saved}"
  end

  def test_detach_from_a_run_by_a_renamed_program
    File.symlink(File.expand_path(MEMPROF), program = File.join(folder, 'profiler'))
    _, pid = launch(program:)
    memprof!('detach', pid)
    assert_match(/^TracerPid:\s+0$/, File.read("/proc/#{pid}/status"))
  end

  def test_duration_with_run
    run, pid = launch('--duration', '1', '-o', saved)
    assert_ends_by_itself run, pid
  end

  def test_duration_with_attach
    target = start(PROGRAM)
    before = read_only_image(target.pid)
    assert_match(/ for 1/, memprof!('attach', target.pid, '--duration', '1s', '-o', saved).err)
    assert_ends_by_itself target, target.pid
    assert_equal before, read_only_image(target.pid)
  end

  def assert_ends_by_itself(target, pid)
    wait_until('the keeper has ended') { keepers.empty? }
    assert_equal '9', target.ask('keep 9')
    profile = report(pid)
    assert_equal 'detached', profile['process']['state']
    assert_operator profile['recording']['seconds'], :>=, 1
    assert_nil allocated(profile, 'later')
    assert_equal profile, report(saved)
    assert_match(/not attached/, memprof('detach', pid).err)
  end

  def test_killing_run_leaves_the_program_running_and_recorded
    run, pid = launch
    Process.kill(:KILL, run.pid)
    wait_until('memprof is dead') { state_of(run.pid) == 'Z' }
    assert_equal '50', run.ask('keep 50')
    run.finish
    wait_until('the keeper has ended') { keepers.empty? }
    assert_whole_run report(pid)
  end
end
