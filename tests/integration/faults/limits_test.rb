require_relative '../support/confined_test_case'

# Low resource limits, on the target and on memprof.
class LimitsTest < ConfinedTestCase
  MIB = 1 << 20

  def limit(target, option) = system(*user.prefix, 'prlimit', "--pid=#{target.pid}", option, exception: true)

  def used(target, field) = ProcessState.status(target.pid)[field].to_i * 1024

  as_each_user(:a_full_descriptor_table_is_refused_and_one_spare_is_enough) do
    target = start_ruby(SCRIPT, rlimit_nofile: 32)
    assert_equal 'full', target.ask('fill')
    assert_refused target, /full descriptor table \(32 open files\)/
    target.ask('spare')
    assert_keeps_state(target.pid) { assert_works(target) }
    assert_exits_well target
  end

  as_each_user(:detach_needs_no_descriptor) do
    target = start_ruby(SCRIPT, rlimit_nofile: 32)
    assert_works(target) { target.ask('fill') }
    assert_exits_well target
  end

  { as: ['VmSize', /address space limit/], data: ['VmData', /data size limit/] }.each do |name, (field, cause)|
    as_each_user("a_low_#{name}_limit_is_refused_until_max_memory_fits") do
      target = start_ruby(SCRIPT)
      limit(target, "--#{name}=#{used(target, field) + (64 * MIB)}")
      assert_refused target, /#{cause}.*--max-memory/
      before = used(target, 'VmSize')
      assert_keeps_state(target.pid) { assert_works(target, attach: %w[--max-memory 16M]) }
      assert_in_delta 16 * MIB, used(target, 'VmSize') - before, MIB
      assert_exits_well target
    end

    as_each_user("the_#{name}_limit_is_reached_while_attached") do
      target = start_ruby(SCRIPT)
      memprof!('attach', target.pid)
      target.ask('work 5000')
      limit(target, "--#{name}=#{used(target, field)}:")
      assert_keeps_state(target.pid) { memprof!('detach', target.pid) }
      limit(target, "--#{name}=unlimited:")
      assert_counts report(target.pid)
      assert_equal '600', target.ask('work 1000')
      assert_exits_well target
    end
  end

  { fsize: 0, stack: 256 << 10, nproc: 0, memlock: 0, sigpending: 16 }.each do |name, value|
    as_each_user("a_low_#{name}_limit_works") do
      target = start_ruby(SCRIPT, **(name == :stack ? { rlimit_stack: value } : {}))
      limit(target, "--#{name}=#{value}")
      assert_keeps_state(target.pid) { assert_works(target) }
      assert_exits_well target
    end
  end

  as_each_user(:memprofs_own_file_size_limit_is_refused) do
    target = start_ruby(SCRIPT)
    assert_refused target, /ulimit -f/, rlimit_fsize: 100_000
    assert_exits_well target
  end
end
