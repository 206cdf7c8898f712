require_relative '../support/confined_test_case'

# Whatever a target, a debug file or a profile holds, memprof ends in good order and writes only its
# own files. MEMPROF_SEEDS sets how many seeds are tried.
class HostileInputTest < ConfinedTestCase
  SEEDS = (1..Integer(ENV.fetch('MEMPROF_SEEDS', 2))).to_a.freeze
  OWN_FILE = %r{\Astate(/(\h{16}\.(recording|log)|\d{8}T\d{6}Z-\d+-\h{6}\.memprof))?\z}

  def assert_orderly(*arguments)
    result = memprof(*arguments)
    assert_includes [0, 1], result.status.exitstatus, "memprof #{arguments.first}: #{result.status}\n#{result.err}"
    refute_match(/Sanitizer|runtime error|CRITICAL/, result.err)
    result
  end

  def start_scribbler
    target = start_ruby('scribbler.rb', err: File::NULL)
    memprof!('attach', target.pid, '--max-memory', '1M', '--stacks', 'all')
    target.ask('work')
    target
  end

  def gate(pid)
    File.open("/proc/#{pid}/mem") do |memory|
      code = File.readlines("/proc/#{pid}/maps").grep(/r-xp 0+ 00:00 0 *$/).first
      memory.pread(1, code.hex - 4096).ord
    end
  end

  def assert_recording_ends(target)
    assert_orderly('detach', target.pid)
    assert_equal 0, gate(target.pid)
    wait_until('the keeper has ended') { keepers.empty? }
    assert_empty Dir.glob('**/*', base: folder).grep_v(OWN_FILE)
    memprof!('report', target.pid)
  end

  # The seeds are shared out between the users.
  %w[shared control private undo_log].product(['all', *SEEDS]).each_with_index do |(region, how), index|
    as_each_user("scribbling_#{how}_on_#{region}", [TestUser::ALL.rotate(index).first]) do
      target = start_scribbler
      image = read_only_image(target.pid)
      assert_equal 'done', target.ask("#{region} #{how}")
      # The agent itself trusts nothing in the shared memory.
      target.ask('work') if region == 'shared'
      assert_orderly('report', target.pid, '--by', 'stack')
      assert_orderly('list')
      assert_orderly('inspect', target.pid)
      assert_orderly('reset', target.pid) if how == 2
      assert_recording_ends(target)
      # Without its undo log, memprof leaves the idle hooks alone.
      assert_equal region == 'undo_log', image == read_only_image(target.pid)
    end
  end

  { 'default' => [], 'stacks' => %w[--stacks all], 'tracers' => %w[--native --trace all] }.each do |name, options|
    as_each_user("wild_indexes_in_the_shared_header_with_#{name}", [TestUser::PRESENT]) do
      target = start_ruby('scribbler.rb')
      memprof!('attach', target.pid, *options)
      assert_equal 'done', target.ask('wild')
      assert_recording_ends(target)
      assert_exits_well target
    end
  end

  as_each_user(:a_damaged_undo_log_is_named_and_the_counts_are_saved) do
    target = start_scribbler
    target.ask('undo_log all')
    assert_match(/overwritten memprof's undo log/, memprof('detach', target.pid).err)
    widgets = report(target.pid)['sites'].select { _1['class'] == 'Widget' }
    assert_equal([100] * 50, widgets.map { _1['allocated'] })
    assert_equal 1, memprof('attach', target.pid).status.exitstatus
  end

  as_each_user(:damaged_tables_are_not_reported_as_counts) do
    target = start_scribbler
    target.ask('shared all')
    result = memprof('report', target.pid)
    assert_equal ['', 1], [result.out, result.status.exitstatus]
    assert_match(/overwritten memprof's tables/, result.err)
  end

  # The id is the only thing of the target's that has a part in choosing a file.
  as_each_user(:a_target_cannot_claim_another_recording) do
    other = start_ruby(SCRIPT)
    memprof!('attach', other.pid)
    other.ask('work 5000')
    memprof!('detach', other.pid)
    wait_until('the keeper has ended') { keepers.empty? }
    files = Dir.glob("#{state_folder}/*").to_h { [_1, File.binread(_1)] }

    target = start_scribbler
    target.ask("control id=#{File.basename(files.keys.grep(/recording\z/).first).hex}")
    %w[report reset].each { assert_orderly(_1, target.pid) }
    assert_recording_ends(target)
    assert_equal(files, files.to_h { |path, _| [path, File.binread(path)] })
  end

  def damage(bytes, seed, from:)
    random = Random.new(seed)
    bytes.dup.tap { |copy| (bytes.size / 50).times { copy.setbyte(random.rand(from...bytes.size), random.rand(256)) } }
  end

  as_each_user(:a_malformed_profile_is_an_error_and_a_malformed_checkpoint_is_replaced) do
    target = start_ruby(SCRIPT)
    memprof!('attach', target.pid, '-o', 'out.memprof')
    target.ask('work 5000')
    good = File.binread("#{folder}/out.memprof")
    ['', good[0, good.size / 2], good + good, *SEEDS.map { damage(good, _1, from: 0) }].each do |bytes|
      File.binwrite("#{folder}/bad.memprof", bytes)
      result = assert_orderly('report', 'bad.memprof')
      assert_equal ['', 1], [result.out, result.status.exitstatus]
    end
    File.binwrite("#{folder}/out.memprof", good.reverse)
    memprof!('detach', target.pid)
    assert_counts report('out.memprof')
  end

  LIBRUBY = IO.popen(['ldd', Rubies::DEBIAN.command.first], &:read)[%r{/\S*libruby\S*}]

  # It has libruby's build id and the names of its structs, so that memprof goes on to read it.
  def debug_file_for_libruby
    id = IO.popen(['readelf', '-n', LIBRUBY], &:read)[/Build ID: (\h+)/, 1]
    source = <<~C
      struct rb_control_frame_struct { long *pc, *sp, *iseq, self, *ep; };
      struct rb_execution_context_struct { long *vm_stack, vm_stack_size; struct rb_control_frame_struct *cfp; } context;
    C
    system('cc', '-g', '-shared', '-nostdlib', "-Wl,--build-id=0x#{id},-z,noseparate-code,-z,norelro", '-xc',
           "#{folder}/vm.c".tap { File.write(_1, source) }, '-o', "#{folder}/vm.so", exception: true)
    File.binread("#{folder}/vm.so")
  end

  as_each_user(:a_malformed_debug_file_is_passed_over) do
    good = debug_file_for_libruby
    [good[0, good.size / 2], *SEEDS.map { damage(good, _1, from: 600) }].each_with_index do |bytes, index|
      place = File.join(folder, index.to_s)
      Dir.mkdir(place)
      File.binwrite("#{place}/libruby.debug", bytes)
      system('objcopy', '--remove-section=.gnu_debuglink', "--add-gnu-debuglink=#{place}/libruby.debug", LIBRUBY,
             "#{place}/#{File.basename(LIBRUBY)}", exception: true)
      target = start_ruby(SCRIPT, env: { 'LD_LIBRARY_PATH' => place })
      assert_includes File.read("/proc/#{target.pid}/maps"), place
      assert_works(target)
      assert_equal 'builtin', report(target.pid)['recording']['layout']
      assert_exits_well target
    end
  end
end
