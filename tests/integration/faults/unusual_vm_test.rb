require_relative '../support/fault_test_case'

# Ruby features and neighbours that change how, where or on which stack objects are allocated.
class UnusualVmTest < FaultTestCase
  JEMALLOC = '/usr/lib/x86_64-linux-gnu/libjemalloc.so.2'.freeze
  API = 'no-builtin-layout'.freeze
  # The VM's stacks are so large that the machine's run out first.
  SMALL_MACHINE_STACKS = { 'RUBY_THREAD_VM_STACK_SIZE' => (8 << 20).to_s,
                           'RUBY_FIBER_VM_STACK_SIZE' => (8 << 20).to_s,
                           'RUBY_THREAD_MACHINE_STACK_SIZE' => (256 << 10).to_s,
                           'RUBY_FIBER_MACHINE_STACK_SIZE' => (256 << 10).to_s }.freeze

  # Who runs it has no bearing on the VM, so only Debian's Ruby is run as both users.
  def self.on_rubies(name, rubies = Rubies::GENERATIONS, &body)
    rubies.each do |ruby|
      users = ruby == Rubies::DEBIAN ? TestUser::ALL : [TestUser::PRESENT]
      as_each_user("#{name}_on_#{ruby.name}", users) { instance_exec(ruby, &body) }
    end
  end

  def self.since(series) = Rubies::ALL.select { _1.series >= series }

  # A bare Ruby has debug data, so it never takes the api layout.
  def self.without_debug_data(rubies) = rubies.reject { _1.bare || _1.yjit? }

  # Records the block, and gives the report. Threads come and go here, so the state is not compared.
  def record(script, *arguments, attach: [], fault: nil, **options)
    @script = "unusual/#{script}.rb"
    target = start_ruby(@script, *arguments, **options)
    memprof!('attach', target.pid, *attach, fault: fault)
    yield target
    @pid = target.pid
    live = report(@pid)
    memprof!('detach', @pid)
    assert_predicate target.finish, :success?
    assert_equal 0, live['recording']['dropped']
    assert_equal fault == API, live['recording']['layout'] == 'api'
    live
  end

  def counted(report, mark, class_name = 'Widget') = site(report, @script, mark, class_name)&.fetch('allocated')

  def assert_agrees_with_vm(report)
    assert_equal report['objects']['allocated'], report['objects']['vm_allocated']
  end

  def widget_stacks = report(@pid, '--by', 'stack')['stacks'].select { _1['class'] == 'Widget' && _1['allocated'].positive? }

  def assert_ractors_counted(early, late, **options)
    total = (early + late + 1) * 30_000
    live = record('ractors', early, **options) { assert_equal total.to_s, _1.ask("#{late} 30000") }
    assert_equal total, counted(live, :widget)
    # The VM's own count loses updates when Ractors run at once. The API shows no Ractors, only that.
    withheld_or_right = [nil, *(live['objects']['allocated'] if options[:fault] == API)]
    assert_includes withheld_or_right, live['objects']['vm_allocated']
  end

  on_rubies(:ractors_from_before_and_after_attach, since(300)) { assert_ractors_counted(2, 2, ruby: _1) }

  on_rubies(:ractors_under_the_api_layout, without_debug_data(since(300)) & Rubies::GENERATIONS) do |ruby|
    assert_ractors_counted(2, 2, ruby: ruby, fault: API)
  end

  on_rubies(:only_old_ractors_under_the_api_layout, without_debug_data(since(300)) & Rubies::GENERATIONS) do |ruby|
    assert_ractors_counted(3, 0, ruby: ruby, fault: API)
  end

  on_rubies(:ractors_with_every_stack, since(300) & Rubies::GENERATIONS) do |ruby|
    assert_ractors_counted(2, 2, ruby: ruby, attach: %w[--stacks all])
    stacks = widget_stacks
    assert_equal 150_000, stacks.sum { _1['allocated'] }
    assert(stacks.all? { |stack| stack['frames'].any? { _1['method'] == 'Object#make_widgets' } })
  end

  on_rubies(:more_ractors_than_lanes, since(300) & Rubies::GENERATIONS) do |ruby|
    live = record('ractors', 0, ruby: ruby, attach: %w[--stacks all]) do |target|
      20.times { assert_equal '5000', target.ask('4 1000') }
    end
    assert_equal 100_000, counted(live, :widget)
    assert_equal(100_000, widget_stacks.sum { _1['allocated'] })
  end

  on_rubies(:ractors_and_a_full_stack_under_a_high_sample, since(300) & Rubies::OLDEST_AND_NEWEST) do |ruby|
    live = record('ractors', 0, ruby: ruby, attach: %w[--sample 64]) { assert_equal '200000', _1.ask('4 40000') }
    assert_in_delta 200_000, counted(live, :widget), 7 * Math.sqrt(200_000 * 64)
    record('overflow', 'thread', ruby: ruby, attach: %w[--sample 64], env: SMALL_MACHINE_STACKS) do |target|
      assert_predicate Integer(target.ask(12)), :positive?
    end
  end

  on_rubies(:fibers) do |ruby|
    live = record('fibers', ruby: ruby, attach: %w[--stacks all]) { |target| 2.times { target.ask(50) } }
    assert_equal [4000, 100], [counted(live, :fiber), counted(live, :enumerator)]
    assert_agrees_with_vm live
  end

  [nil, API].each do |fault|
    rubies = (fault ? without_debug_data(since(303)) : since(303)) & Rubies::GENERATIONS
    on_rubies("m_n_threads#{'_under_the_api_layout' if fault}", rubies) do |ruby|
      live = record('threads', ruby: ruby, fault: fault, env: { 'RUBY_MN_THREADS' => '1' }) do |target|
        assert_equal '48000', target.ask(3000)
      end
      assert_equal 48_000, counted(live, :widget)
      assert_agrees_with_vm live
    end
  end

  on_rubies(:compaction_while_allocating, since(207) & Rubies::GENERATIONS) do |ruby|
    live = record('compaction', ruby: ruby, attach: %w[--stacks 4]) { assert_equal '6000', _1.ask('6 10000') }
    assert_equal [60_000, 60_000], [counted(live, :widget), counted(live, :gadget, 'Gadget')]
    assert_includes 6000..6002, site(live, @script, :widget, 'Widget')['retained']
    assert_includes 0..2, site(live, @script, :gadget, 'Gadget')['retained']
    assert_agrees_with_vm live
  end

  # Ruby 2.3 dies of this program without memprof too.
  %w[main thread fiber].each do |place|
    on_rubies("stack_overflow_in_#{place}", since(205) & Rubies::GENERATIONS) do |ruby|
      made = nil
      live = record('overflow', place, ruby: ruby, attach: %w[--stacks all],
                                       env: SMALL_MACHINE_STACKS, rlimit_stack: 512 << 10) { made = _1.ask(12) }
      assert_equal Integer(made), counted(live, :widget)
      assert_agrees_with_vm live
    end
  end

  on_rubies(:callcc) do |ruby|
    live = record('continuations', ruby: ruby, attach: %w[--stacks all]) { assert_equal '500', _1.ask(500) }
    assert_equal 500, counted(live, :widget)
    assert_agrees_with_vm live
  end

  on_rubies(:loading_code) do |ruby|
    live = record('loading', ruby: ruby, attach: %w[--stacks all]) { assert_equal '20', _1.ask(20) }
    assert_equal 20, counted(live, :widget)
    assert_agrees_with_vm live
  end

  on_rubies(:object_space_tracing) do |ruby|
    live = record('profiled', 'objspace', ruby: ruby) do |target|
      assert_equal "[#{line_of(@script, :widget)}]", target.ask(5000)
    end
    assert_equal 5000, counted(live, :widget)
    assert_agrees_with_vm live
  end

  # StackProf is installed for Debian's Ruby only.
  as_each_user(:stackprof_sees_what_it_sees_alone) do
    @script = 'unusual/profiled.rb'
    assert_unharmed(@script, 'object') do |target|
      memprof!('attach', target.pid)
      assert_operator Integer(target.ask(5000)), :>=, 5000
      assert_equal 5000, counted(report(target.pid), :widget)
      memprof!('detach', target.pid)
    end
  end

  as_each_user(:stackprof_sampling_by_signals) do
    live = record('profiled', 'wall', attach: %w[--stacks all]) { _1.ask(200_000) }
    assert_equal 200_000, counted(live, :widget)
    assert_agrees_with_vm live
  end

  on_rubies(:jemalloc) do |ruby|
    live = record('plain', ruby: ruby, env: { 'LD_PRELOAD' => JEMALLOC }) do |target|
      assert_includes File.read("/proc/#{target.pid}/maps"), 'libjemalloc'
      assert_equal '5000', target.ask(50_000)
    end
    assert_equal 50_000, counted(live, :widget)
    assert_includes 5000..5002, site(live, @script, :widget, 'Widget')['retained']
    assert_agrees_with_vm live
  end
end
