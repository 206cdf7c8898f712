require 'zlib'
require_relative '../support/integration_test_case'
require_relative '../support/heap_target'

class DumpTest < IntegrationTestCase
  include HeapTarget

  COMPARED = %w[type class bytesize length size shared fstring encoding struct imemo_type superclass memsize].freeze

  on_rubies(:it_agrees_with_dump_all_after_a_full_gc, WITH_LIBRARY) do |ruby|
    target = start_growing(ruby, env: { 'RUBYOPT' => '--disable-gems' })
    target.ask('fill 2000')
    addresses = %w[Shop::RECORD $shared[2] Shop::Prices].map { target.ask("address_of #{_1}") }
    theirs = objects_in(dump_by_ruby(target, 'ruby.json')).to_h { [_1['address'], _1] }
    ours = objects_in(dump(target, 'memprof.json'))
    expected, actual = [theirs.values, ours].map { |objects| objects.map { _1['type'] }.tally }
    # Ruby's own call holds a File, and a few Hashes and Strings.
    (expected.keys | actual.keys).each do |type|
      assert_in_delta expected.fetch(type, 0), actual.fetch(type, 0), [expected.fetch(type, 0) / 1000, 5].max, type
    end

    pairs = ours.filter_map { [theirs[_1['address']], _1] if theirs[_1['address']] && !%w[IMEMO SYMBOL].include?(_1['type']) }
    differences = pairs.flat_map do |their, our|
      keys = (COMPARED & their.keys).reject { their[_1] == our[_1] }
      keys << 'references' if their.fetch('references', []).uniq.sort != our.fetch('references', []).uniq.sort
      keys.map { "#{our['type']} #{_1}" }
    end
    assert_operator pairs.size, :>, 15_000
    assert_operator differences.size, :<, 10, differences.tally
    assert_added_details(ours.to_h { [_1['address'], _1] }, *addresses)
  end

  def assert_added_details(objects, block, method, klass)
    keys = %w[struct name source_file source_line]
    assert_equal ['proc', 'block in recorder', PATH, line_of(SCRIPT, :closure)], objects[block].values_at(*keys)
    assert_equal ['method', 'fill', PATH, line_of(SCRIPT, :fill)], objects[method].values_at(*keys)
    assert_equal ['Shop::Prices', %w[@@audit @memo @numbers]], [objects[klass]['name'], objects[klass]['names'].keys.sort]
    assert_equal [0, 1, 2], objects.values.filter_map { _1['fd'] }.sort.first(3)
  end

  def test_secrets_stay_out_unless_asked_for
    target = start_growing
    target.ask('fill 1')
    path = File.join(folder, 'heap.json')
    File.write(path, 'an old file', perm: 0o644)
    dump(target, 'heap.json')
    assert_equal 0o600, File.stat(path).mode & 0o777
    refute_match(/hunter2|kT3xQ9|"value":/, File.read(path))
    assert_includes File.read(path), '[\"after.save\"]'

    objects = objects_in(dump(target, 'heap.json', '--strings'))
    assert_empty ["hunter2 \"\n", 'é' * 50] - objects.map { _1['value'] }
    assert(objects.any? { _1['names']&.key?('["kT3xQ9zLm2Vw8RbN"]') })
  end

  on_rubies(:new_objects_have_their_sites, Rubies::OLDEST_AND_NEWEST) do |ruby|
    target = start_growing(ruby)
    target.ask('leak 50 constant')
    assert_match(/is not attached; run `memprof attach/, memprof('dump', target.pid, '--new', '-o', '-').err)
    memprof!('attach', target.pid)
    target.ask('leak 70 constant')
    fresh = objects_in(dump(target, 'new.json', '--new'))
    items = fresh.select { _1['class_name'] == 'Item' }
    assert_equal({ [PATH, line_of(SCRIPT, :item)] => 70 }, items.map { _1.values_at('file', 'line') }.tally)
    assert_equal fresh.map { _1['address'] }.sort, objects_in(dump(target, 'all.json')).select { _1['file'] }.map { _1['address'] }.sort
    assert_match(/has no roots/, memprof('why', "#{folder}/new.json", 'Item').err)
  end

  def test_damage_is_refused_with_its_line
    lines = File.readlines(dump(start_growing, 'heap.json'))
    last = lines.size
    { [*lines[0, 99], lines[99][0, 30], "\n", *lines[100..]] => 'line 100: it is',
      [*lines[0, 99], "garbage\n", *lines[99..]] => 'line 100: it is not valid JSON',
      [*lines[0, 99], "[1]\n", *lines[99..]] => 'line 100: it is not a JSON object',
      [*lines[0, 99], lines[99].sub('0x', 'zz'), *lines[100..]] => 'line 100: an address is not',
      [*lines[0, 99], lines[99].sub(/"memsize":/, '\0-'), *lines[100..]] => 'line 100: a number is out of range',
      [*lines[0, 99], lines[99].sub('"type":"', '\0x'), *lines[100..]] => "line 100: its type is none of Ruby's",
      [*lines[0, 99], lines[98], *lines[100..]] => 'line 100: an earlier line has an object at the same address',
      [*lines, lines[-1].sub(/0x\h+/, '0x8')] => "line #{last + 1}: it ends with more objects",
      [*lines[0, 99], lines[99].sub(/0x\h+/, '0x1000000000000'), *lines[100..]] => "line 100: the object's address has more than 48 bits",
      [*lines, 'garbage'] => "line #{last + 1}: it is not a JSON object",
      lines[0, 2] => 'cut short before its first object',
      [lines[0].sub('"memprof":1', '"memprof":2'), *lines[1..]] => 'newer memprof',
      [] => 'has no objects' }.each do |damaged, message|
      File.write("#{folder}/damaged.json", damaged.join)
      result = memprof('why', "#{folder}/damaged.json", 'Item')
      assert_equal [1, ''], [result.status.exitstatus, result.out], message
      assert_includes result.err, message
    end
  end

  def test_a_dump_reads_the_same_however_it_was_passed_around
    path = dump(start_growing, 'heap.json')
    text = File.read(path)
    expected = json('why', path, 'Item')
    [Zlib.gzip(text), text.gsub("\n", "\r\n"), "\uFEFF#{text}", text.chomp, "\n#{text}\n\n"].each do |variant|
      File.binwrite("#{folder}/variant", variant)
      assert_equal expected, json('why', "#{folder}/variant", 'Item')
    end
    assert_equal expected, json('why', '/dev/stdin', 'Item', stdin_data: text)
    assert_match(/would overwrite the dump/, memprof('why', path, 'Item', '-o', path).err)
    assert_equal text, File.read(path)
  end

  # sheap takes a size with this pattern, and heapy adds up only those of a generation above 0.
  def test_other_tools_can_read_the_sizes
    target = start_growing
    memprof!('attach', target.pid)
    target.ask('leak 70 constant')
    path = dump(target, 'heap.json')
    objects = objects_in(path)
    assert_equal objects.map { _1['memsize'] }, File.foreach(path).filter_map { _1[/"memsize":(\d+),/, 1]&.to_i }
    assert_equal({ 1 => [false], 2 => [true] }, objects.group_by { _1['generation'] }.transform_values { |group| group.map { _1.key?('file') }.uniq })
  end

  def test_the_sample_of_version_1_opens
    answer = json('why', File.join(ROOT, 'tests/samples/v1.heap.json'), 'Order')
    assert_equal [2, 3, 160], answer.values_at('objects', 'retained_objects', 'retained_bytes')
    assert_equal ['$last', 'Shop::ORDERS[*]'], answer['paths'].map { _1['path'] }
  end
end
